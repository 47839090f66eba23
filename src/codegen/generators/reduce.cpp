// Several work-items of a group cooperate on each output. They take its terms in turn, and combine
// their partial results in a fixed tree through local memory. One work-item alone needs no barrier.
#include <functional>
#include <span>

#include "codegen/body_writer.h"
#include "codegen/generators/generators.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// How many of a work-item's sums go through local memory together.
constexpr size_t kSumsAtOnce = 16;

class ReduceGenerator {
 public:
  ReduceGenerator(const Kernel& kernel, const GpuTarget& target, Code& code,
                  const Coarsening& coarsening)
      : work_(std::get<ReduceWork>(kernel.work)),
        coarsening_(coarsening),
        output_lanes_(work_.shape.terms_adjacent
                          ? 1
                          : static_cast<int>(coarsening.size() / coarsening.terms)),
        count_(work_.shape.outputs / output_lanes_),
        group_size_(target.group_size()),
        items_per_output_(target.items_per_output(work_.shape, reduction_lanes(kernel, target))),
        cooperates_(code.is_generic() ? target.is_gpu_like() : items_per_output_ > 1),
        members_(cooperates_ ? code.size("members", items_per_output_) : "1"),
        fan_in_(!work_.shape.terms_adjacent || work_.reductions.size() > 4 ? 4 : 16),
        in_flight_(target.instructions_in_flight()),
        code_(code),
        writer_(kernel, code_) {}

  KernelCode generate() && {
    const int outputs_per_group = group_size_ / items_per_output_;
    const bool adjacent = work_.shape.terms_adjacent;
    const std::string outputs =
        cooperates_ ? code_.size("outputs", outputs_per_group) : std::to_string(group_size_);
    code_.line("const int i = group * {} + {};", outputs,
               adjacent ? "item / " + members_ : "item % " + outputs);
    code_.line("const int member = {};", adjacent ? "item % " + members_ : "item / " + outputs);
    outputs_ = elements_of(
        Index::variable("i", count_), work_.output_shape,
        adjacent ? Coarsening() : Coarsening{coarsening_.lanes, coarsening_.block}, code_);

    std::vector<Sum> sums;
    std::vector<Lanes> results(work_.reductions.size());
    for (size_t result = 0; result < results.size(); ++result) {
      const DType dtype = dtype_of(result);
      if (size_of(dtype) == 8) words_per_sum_ = 2;
      for (int lane = 0; lane < output_lanes_; ++lane) {
        sums.push_back({result, sum_name(result, lane)});
        results[result].push_back(sums.back().name);
        code_.line("{} {} = {};", code_.dialect().compute_type(dtype), sums.back().name,
                   code_.dialect().literal(identity_of(work_.reductions[result], dtype), dtype));
      }
    }
    code_.block("if (i < count)", [&] { accumulate(); });
    const size_t at_once = std::min(sums.size(), kSumsAtOnce / words_per_sum_);
    for (size_t first = 0; first < sums.size() && cooperates_; first += at_once) {
      if (first > 0) code_.barrier();
      tree_reduce(std::span(sums).subspan(first, std::min(at_once, sums.size() - first)),
                  adjacent ? "1" : outputs);
    }
    code_.block(cooperates_ ? "if (i < count && member == 0)" : "if (i < count)",
                [&] { writer_.write_epilogue(outputs_, results); });

    return {
        .text = code_.text(),
        .groups = ceil_div(count_, outputs_per_group),
        .group_size = group_size_,
        .count = count_,
        .scratch_words = cooperates_ ? static_cast<int>(at_once) * group_size_ * words_per_sum_ : 0,
        .has_wide_scratch = words_per_sum_ > 1,
        .accesses_per_element = accesses_per_term_,
        .work_per_group = kWorkPerInstruction * std::ssize(work_.terms.instructions) *
                          work_.shape.terms * outputs_per_group * output_lanes_};
  }

 private:
  struct Sum {
    size_t result;
    std::string name;
  };

  DType dtype_of(size_t result) const { return work_.terms.dtype_of_result(result); }

  static std::string sum_name(size_t result, int lane) {
    return fmt::format("sum{}_{}", result, lane);
  }

  std::string combined(size_t result, const std::string& a, const std::string& b) {
    if (work_.reductions[result] == Reduction::sum && dtype_of(result) == DType::float32) {
      return writer_.sum(a, b);
    }
    return code_.dialect().scalar_op(combiner_of(work_.reductions[result]), dtype_of(result),
                                     {a, b});
  }

  void combine(size_t result, const std::string& sum, const std::string& term) {
    code_.line("{} = {};", sum, combined(result, sum, term));
  }

  std::string pairwise(size_t result, std::span<const std::string> terms) {
    if (terms.size() == 1) return terms[0];
    const std::string first = pairwise(result, terms.first(terms.size() / 2));
    const std::string second = pairwise(result, terms.subspan(terms.size() / 2));
    return code_.value(code_.dialect().compute_type(dtype_of(result)),
                       combined(result, first, second));
  }

  // A vector of terms of one output is summed pairwise first, which is more accurate and has a
  // shorter dependency chain.
  void combine_lanes(size_t result, const Lanes& terms) {
    if (work_.shape.terms_adjacent) {
      combine(result, sum_name(result, 0), pairwise(result, terms));
      return;
    }
    for (int lane = 0; lane < std::ssize(terms); ++lane) {
      combine(result, sum_name(result, lane % output_lanes_), terms[lane]);
    }
  }

  // Adds the terms of step `r`, which has `step_terms` of them for each output.
  void add_terms(int64_t step_terms) {
    const Index step = Index::variable("r", std::max<int64_t>(work_.shape.terms / step_terms, 2));
    std::vector<Index::Bindings> lanes(step_terms * output_lanes_);
    for (int lane = 0; lane < std::ssize(lanes); ++lane) {
      lanes[lane] = {{variable::kElement, outputs_[lane % output_lanes_]},
                     {variable::kTerm, step * step_terms + lane / output_lanes_}};
    }
    const std::vector<Lanes> terms = writer_.evaluate(work_.terms, lanes, {});
    for (size_t result = 0; result < terms.size(); ++result) combine_lanes(result, terms[result]);
  }

  void take_in_turn(const std::string& first, const std::string& end, int unrolled,
                    const std::function<void()>& step) {
    code_.unroll(unrolled);
    code_.block(fmt::format("for (int r = member + {}; r < {}; r += {})", first, end, members_),
                step);
  }

  void accumulate() {
    const int64_t step_terms = coarsening_.size() / output_lanes_;
    const int64_t steps = work_.shape.terms / step_terms;
    const auto add_step = [&] {
      const int before = writer_.memory_operations();
      add_terms(step_terms);
      accesses_per_term_ =
          (writer_.memory_operations() - before) / static_cast<double>(coarsening_.size());
    };
    if (coarsening_.looped_terms > 0) {
      const std::string run = code_.size("run", coarsening_.looped_terms);
      code_.unroll(1);
      code_.block(fmt::format("for (int first = member * {0}; first < {1}; first += {2} * {0})",
                              run, code_.size("terms", steps), members_),
                  [&] {
                    code_.block(fmt::format("for (int r = first; r < first + {}; ++r)", run),
                                add_step);
                  });
      return;
    }
    // Several loads must be under way to keep memory busy. A long body has them already, and a
    // short one gets them from unrolling, if all members make the same number of passes.
    const int64_t instructions = coarsening_.size() * std::ssize(work_.terms.instructions);
    const bool is_long = instructions * 10 > in_flight_;
    const int64_t passes = is_long || code_.is_generic() ? 0 : steps / items_per_output_;
    if (passes > 0) {
      code_.unroll(instructions * 20 > in_flight_ ? 4 : 8);
      code_.block(fmt::format("for (int pass = 0; pass < {}; ++pass)", passes), [&] {
        code_.line("const int r = member + pass * {};", items_per_output_);
        add_step();
      });
    }
    if (code_.is_generic() || passes * items_per_output_ < steps) {
      take_in_turn(std::to_string(passes * items_per_output_), code_.size("steps", steps),
                   code_.is_generic() && !is_long ? 4 : 1, add_step);
    }
    // The terms that fill no vector are taken singly.
    if (step_terms > 1 && (code_.is_generic() || steps * step_terms < work_.shape.terms)) {
      const std::string first = code_.size("vector terms", steps * step_terms);
      take_in_turn(first, code_.size("terms", work_.shape.terms), 1, [&] { add_terms(1); });
    }
  }

  // The work-items of one output, which the code numbers as `member`, are `spacing` apart.
  void tree_reduce(std::span<const Sum> sums, const std::string& spacing) {
    if (!code_.is_generic()) {
      for (int before = items_per_output_; before > 1;) {
        const int after = static_cast<int>(ceil_div(before, fan_in_));
        tree_level(sums, std::to_string(before), std::to_string(after), spacing);
        before = after;
      }
      return;
    }
    const std::string fewer = fmt::format("(before + {}) / {}", fan_in_ - 1, fan_in_);
    code_.unroll(1);
    code_.block(fmt::format("for (int before = {}; before > 1; before = {})", members_, fewer),
                [&] { tree_level(sums, "before", code_.value("int", fewer), spacing); });
  }

  // Combines the partial results of the first `before` members into those of the first `after`.
  void tree_level(std::span<const Sum> sums, const std::string& before, const std::string& after,
                  const std::string& spacing) {
    const Dialect& dialect = code_.dialect();
    const auto shared = [&](size_t sum, const std::string& item) {
      return ScratchElement{dtype_of(sums[sum].result),
                            std::to_string(sum * group_size_ * words_per_sum_), item};
    };
    code_.block(fmt::format("if (member >= {} && member < {})", after, before), [&] {
      for (size_t sum = 0; sum < sums.size(); ++sum) {
        code_.statement(dialect.store(shared(sum, "item"), sums[sum].name));
      }
    });
    code_.barrier();
    code_.block(fmt::format("if (member < {})", after), [&] {
      code_.unroll(code_.is_generic() ? 1 : 0);
      code_.block(fmt::format("for (int other = {0}; other < {1}; other += {0})", after, before),
                  [&] {
                    for (size_t sum = 0; sum < sums.size(); ++sum) {
                      const auto& [result, name] = sums[sum];
                      combine(result, name,
                              code_.value(dialect.compute_type(dtype_of(result)),
                                          dialect.load(shared(sum, "item + other * " + spacing))));
                    }
                  });
    });
  }

  const ReduceWork& work_;
  const Coarsening& coarsening_;
  int output_lanes_;
  int64_t count_;
  int group_size_;
  int items_per_output_;
  bool cooperates_;
  std::string members_;  // items_per_output_, in the code
  int fan_in_;
  int64_t in_flight_;
  Code& code_;
  BodyWriter writer_;
  std::vector<Index> outputs_;  // of the work-item
  int words_per_sum_ = 1;       // in local memory
  double accesses_per_term_ = 0;
};

}  // namespace

KernelCode generate_reduce(const Kernel& kernel, const GpuTarget& target, Code& code,
                           const Coarsening& coarsening) {
  return ReduceGenerator(kernel, target, code, coarsening).generate();
}

}  // namespace anygpu::codegen
