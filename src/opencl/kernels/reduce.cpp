// Each output belongs to a team of work-items. They take its terms in turn, and join their partial
// results through local memory in a fixed order. A team of one needs no barrier.
#include "opencl/kernels/body_writer.h"
#include "opencl/kernels/generators.h"
#include "support/integers.h"

namespace anygpu::opencl {
namespace {

// How many partial results one work-item joins between two barriers.
constexpr int kFanIn = 16;

class ReduceGenerator {
 public:
  ReduceGenerator(const Kernel& kernel, const Tuning& tuning, int lanes)
      : work_(std::get<ReduceWork>(kernel.work)),
        lanes_(lanes),
        output_lanes_(work_.shape.terms_adjacent ? 1 : lanes),
        count_(work_.shape.outputs / output_lanes_),
        group_size_(tuning.group_size()),
        team_size_(tuning.team_size(work_.shape, lanes)),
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

    for_each_sum([&](size_t result, int, const std::string& sum) {
      const DType dtype = work_.terms.dtype_of_result(result);
      code_.line("{} {} = {};", compute_type(dtype), sum,
                 literal_text(identity_of(work_.reductions[result], dtype), dtype));
    });
    code_.block("if (i < count)", [&] { accumulate(first_output); });
    for (int holders = team_size_; holders > 1;
         holders = static_cast<int>(ceil_div(holders, kFanIn))) {
      join_partial_results(holders, adjacent ? 1 : teams);
    }
    std::vector<Lanes> results(work_.reductions.size());
    for_each_sum(
        [&](size_t result, int, const std::string& sum) { results[result].push_back(sum); });
    code_.block(team_size_ > 1 ? "if (i < count && member == 0)" : "if (i < count)", [&] {
      writer_.finish_elements(consecutive(first_output, output_lanes_), results);
    });

    const int sums = static_cast<int>(results.size()) * output_lanes_;
    return {.text = code_.text(),
            .groups = ceil_div(count_, teams),
            .group_size = group_size_,
            .count = count_,
            .scratch_floats = team_size_ > 1 ? sums * group_size_ : 0,
            .accesses_per_element = accesses_per_term_,
            .work_per_group = kWorkPerInstruction * std::ssize(work_.terms.instructions) *
                              work_.shape.terms * teams * output_lanes_};
  }

 private:
  static std::string sum_name(size_t result, int lane) {
    return fmt::format("sum{}_{}", result, lane);
  }

  template <typename Action>
  void for_each_sum(Action action) {
    for (size_t result = 0; result < work_.reductions.size(); ++result) {
      for (int lane = 0; lane < output_lanes_; ++lane) action(result, lane, sum_name(result, lane));
    }
  }

  void combine(size_t result, const std::string& sum, const std::string& term) {
    code_.line("{} = {};", sum,
               scalar_op_text(combiner_of(work_.reductions[result]),
                              work_.terms.dtype_of_result(result), {sum, term}));
  }

  void accumulate(const Index& first_output) {
    const int term_lanes = lanes_ / output_lanes_;
    const int64_t steps = work_.shape.terms / term_lanes;
    code_.line("#pragma unroll 4");
    code_.block(fmt::format("for (int r = member; r < {}; r += {})", steps, team_size_), [&] {
      const std::vector<Lanes> terms = writer_.evaluate(
          work_.terms,
          {{variable::kElement, first_output},
           {variable::kTerm, Index::variable("r", steps) * term_lanes}},
          work_.shape.terms_adjacent ? variable::kTerm : variable::kElement, lanes_);
      for (size_t result = 0; result < terms.size(); ++result) {
        for (int lane = 0; lane < lanes_; ++lane) {
          combine(result, sum_name(result, lane % output_lanes_), terms[result][lane]);
        }
      }
    });
    accesses_per_term_ = static_cast<double>(writer_.memory_operations()) / lanes_;
  }

  // The first `holders` members have partial results, and `spacing` items lie between two members.
  void join_partial_results(int holders, int spacing) {
    const int joiners = static_cast<int>(ceil_div(holders, kFanIn));
    const auto shared = [&](size_t result, int lane, const std::string& item) {
      return fmt::format("((local {}*)(scratch + {}))[{}]",
                         compute_type(work_.terms.dtype_of_result(result)),
                         (result * output_lanes_ + lane) * group_size_, item);
    };
    code_.block(fmt::format("if (member >= {} && member < {})", joiners, holders), [&] {
      for_each_sum([&](size_t result, int lane, const std::string& sum) {
        code_.line("{} = {};", shared(result, lane, "item"), sum);
      });
    });
    code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
    code_.block(fmt::format("if (member < {})", joiners), [&] {
      code_.loop("other", holders / joiners - 1, true, [&](const Index& other) {
        const Index item = Index::variable("item", group_size_) + (other + 1) * joiners * spacing;
        for_each_sum([&](size_t result, int lane, const std::string& sum) {
          combine(result, sum,
                  code_.value(compute_type(work_.terms.dtype_of_result(result)),
                              shared(result, lane, code_.expression(item))));
        });
      });
    });
  }

  const ReduceWork& work_;
  int lanes_;
  int output_lanes_;
  int64_t count_;
  int group_size_;
  int team_size_;
  Code code_;
  BodyWriter writer_;
  double accesses_per_term_ = 0;
};

}  // namespace

KernelCode generate_reduce(const Kernel& kernel, const Tuning& tuning, int lanes) {
  return ReduceGenerator(kernel, tuning, lanes).generate();
}

}  // namespace anygpu::opencl
