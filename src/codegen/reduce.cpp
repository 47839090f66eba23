// Each output belongs to a team of work-items. They take its terms in turn, and join their partial
// results through local memory in a fixed order. A team of one needs no barrier.
#include <span>

#include "codegen/body_writer.h"
#include "codegen/generators.h"
#include "support/integers.h"

namespace anygpu::opencl {
namespace {

// How many of a work-item's sums go through local memory together.
constexpr size_t kSumsAtOnce = 16;

class ReduceGenerator {
 public:
  ReduceGenerator(const Kernel& kernel, const GpuTarget& tuning, const Share& share)
      : work_(std::get<ReduceWork>(kernel.work)),
        share_(share),
        output_lanes_(work_.shape.terms_adjacent ? 1 : share.lanes),
        count_(work_.shape.outputs / output_lanes_),
        group_size_(tuning.group_size()),
        team_size_(tuning.team_size(work_.shape, share.lanes)),
        in_flight_(tuning.instructions_in_flight()),
        code_(tuning.compute_capability()),
        writer_(kernel, code_) {}

  KernelCode generate() && {
    const int teams = group_size_ / team_size_;
    const Index item = Index::variable("item", group_size_);
    const bool adjacent = work_.shape.terms_adjacent;
    code_.line("const int i = group * {} + {};", teams,
               code_.expression(adjacent ? item / team_size_ : item % teams));
    code_.line("const int member = {};",
               code_.expression(adjacent ? item % team_size_ : item / teams));
    const Index first_output = Index::variable("i", count_) * output_lanes_;

    std::vector<Sum> sums;
    std::vector<Lanes> results(work_.reductions.size());
    for (size_t result = 0; result < results.size(); ++result) {
      const DType dtype = work_.terms.dtype_of_result(result);
      if (size_of(dtype) == 8) floats_per_sum_ = 2;
      for (int lane = 0; lane < output_lanes_; ++lane) {
        sums.push_back({result, sum_name(result, lane)});
        results[result].push_back(sums.back().name);
        code_.line("{} {} = {};", compute_type(dtype), sums.back().name,
                   literal_text(identity_of(work_.reductions[result], dtype), dtype));
      }
    }
    code_.block("if (i < count)", [&] { accumulate(first_output); });
    const size_t at_once = std::min(sums.size(), kSumsAtOnce / floats_per_sum_);
    for (size_t first = 0; first < sums.size() && team_size_ > 1; first += at_once) {
      if (first > 0) code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
      join_team(std::span(sums).subspan(first, std::min(at_once, sums.size() - first)),
                adjacent ? 1 : teams);
    }
    code_.block(team_size_ > 1 ? "if (i < count && member == 0)" : "if (i < count)", [&] {
      writer_.finish_elements(consecutive(first_output, output_lanes_), results);
    });

    return {.text = code_.text(),
            .groups = ceil_div(count_, teams),
            .group_size = group_size_,
            .count = count_,
            .scratch_floats =
                team_size_ > 1 ? static_cast<int>(at_once) * group_size_ * floats_per_sum_ : 0,
            .has_wide_scratch = floats_per_sum_ > 1,
            .accesses_per_element = accesses_per_term_,
            .work_per_group = kWorkPerInstruction * std::ssize(work_.terms.instructions) *
                              work_.shape.terms * teams * output_lanes_};
  }

 private:
  struct Sum {
    size_t result;
    std::string name;
  };

  static std::string sum_name(size_t result, int lane) {
    return fmt::format("sum{}_{}", result, lane);
  }

  std::string combined(size_t result, const std::string& a, const std::string& b) const {
    return scalar_op_text(combiner_of(work_.reductions[result]),
                          work_.terms.dtype_of_result(result), {a, b});
  }

  void combine(size_t result, const std::string& sum, const std::string& term) {
    code_.line("{} = {};", sum, combined(result, sum, term));
  }

  std::string pairwise(size_t result, std::span<const std::string> terms) {
    if (terms.size() == 1) return terms[0];
    const std::string first = pairwise(result, terms.first(terms.size() / 2));
    const std::string second = pairwise(result, terms.subspan(terms.size() / 2));
    return code_.value(compute_type(work_.terms.dtype_of_result(result)),
                       combined(result, first, second));
  }

  // A vector of one output's terms joins its sum as a whole, which rounds less and waits less.
  void combine_lanes(size_t result, const Lanes& terms) {
    if (work_.shape.terms_adjacent) {
      combine(result, sum_name(result, 0), pairwise(result, terms));
      return;
    }
    for (int lane = 0; lane < share_.size(); ++lane) {
      combine(result, sum_name(result, lane % output_lanes_), terms[lane]);
    }
  }

  void accumulate(const Index& first_output) {
    const int64_t step_terms = share_.size() / output_lanes_;
    const int64_t steps = work_.shape.terms / step_terms;
    std::vector<Index::Bindings> lanes(share_.size());
    for (int lane = 0; lane < share_.size(); ++lane) {
      lanes[lane] = {
          {variable::kElement, first_output + lane % output_lanes_},
          {variable::kTerm, Index::variable("r", steps) * step_terms + lane / output_lanes_}};
    }
    const auto add_terms = [&] {
      const int before = writer_.memory_operations();
      const std::vector<Lanes> terms = writer_.evaluate(work_.terms, lanes, {});
      for (size_t result = 0; result < terms.size(); ++result) combine_lanes(result, terms[result]);
      accesses_per_term_ =
          (writer_.memory_operations() - before) / static_cast<double>(share_.size());
    };
    // Several loads must be under way to keep memory busy. A long body has them already, and a
    // short one gets them from unrolling, if all members make the same number of passes.
    const int64_t instructions = share_.size() * std::ssize(work_.terms.instructions);
    const int64_t passes = steps / team_size_;
    const bool is_long = instructions * 10 > in_flight_;
    if (!is_long) {
      code_.line("#pragma unroll {}", instructions * 20 > in_flight_ ? 4 : 8);
      code_.block(fmt::format("for (int pass = 0; pass < {}; ++pass)", passes), [&] {
        code_.line("const int r = member + pass * {};", team_size_);
        add_terms();
      });
    }
    if (is_long || steps % team_size_ != 0) {
      code_.line("#pragma unroll 1");
      code_.block(fmt::format("for (int r = member + {}; r < {}; r += {})",
                              is_long ? 0 : passes * team_size_, steps, team_size_),
                  add_terms);
    }
  }

  // `spacing` work-items lie between two members.
  void join_team(std::span<const Sum> sums, int spacing) {
    const int fan_in = sums.size() > 4 ? 4 : 16;
    for (int holders = team_size_; holders > 1;) {
      const int joiners = static_cast<int>(ceil_div(holders, fan_in));
      join(sums, holders, joiners, spacing);
      holders = joiners;
    }
  }

  // The first `holders` members have partial results, which go to the first `joiners`.
  void join(std::span<const Sum> sums, int holders, int joiners, int spacing) {
    const auto type_of = [&](size_t sum) {
      return compute_type(work_.terms.dtype_of_result(sums[sum].result));
    };
    const auto shared = [&](size_t sum, const std::string& item) {
      return fmt::format("((local {}*)(scratch + {}))[{}]", type_of(sum),
                         sum * group_size_ * floats_per_sum_, item);
    };
    code_.block(fmt::format("if (member >= {} && member < {})", joiners, holders), [&] {
      for (size_t sum = 0; sum < sums.size(); ++sum) {
        code_.line("{} = {};", shared(sum, "item"), sums[sum].name);
      }
    });
    code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
    code_.block(fmt::format("if (member < {})", joiners), [&] {
      code_.loop("other", holders / joiners - 1, true, [&](const Index& other) {
        const Index item = Index::variable("item", group_size_) + (other + 1) * joiners * spacing;
        for (size_t sum = 0; sum < sums.size(); ++sum) {
          combine(sums[sum].result, sums[sum].name,
                  code_.value(type_of(sum), shared(sum, code_.expression(item))));
        }
      });
    });
  }

  const ReduceWork& work_;
  const Share& share_;
  int output_lanes_;
  int64_t count_;
  int group_size_;
  int team_size_;
  int64_t in_flight_;
  Code code_;
  BodyWriter writer_;
  int floats_per_sum_ = 1;  // in local memory
  double accesses_per_term_ = 0;
};

}  // namespace

KernelCode generate_reduce(const Kernel& kernel, const GpuTarget& tuning, const Share& share) {
  return ReduceGenerator(kernel, tuning, share).generate();
}

}  // namespace anygpu::opencl
