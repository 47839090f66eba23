// The counting step of a radix sort. See op::RadixHistogram.
#include "codegen/body_writer.h"
#include "codegen/generators/generators.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

constexpr int kDigits = op::RadixHistogram::kDigits;
// A warp is here any 32 work-items, whose bits fill a word. They need not run in lockstep.
constexpr int kWarps = kDigits / kWarp;
constexpr int kScratchWords = 2 * kWarps * kDigits;

class RadixHistogramGenerator {
 public:
  RadixHistogramGenerator(const Kernel& kernel, Code& code)
      : work_(std::get<RadixHistogramWork>(kernel.work)),
        row_(Index::variable("row", work_.rows)),
        code_(code),
        writer_(kernel, code_) {}

  // Each work-item counts a row alone.
  KernelCode serial(int group_size) && {
    code_.line("const int row = group * {} + item;", group_size);
    code_.block("if (row < count)", [&] {
      code_.line("{} counts[{}];", code_.dialect().compute_type(DType::uint16), kDigits);
      code_.loop("digit", kDigits, false, [&](const Index&) { code_.line("counts[digit] = 0;"); });
      code_.loop("place", work_.length, false, [&](const Index& place) {
        store(place, fmt::format("counts[{}]++", digit_at(place)));
      });
      code_.loop("digit", kDigits, false,
                 [&](const Index& digit) { store(digit + work_.length, "counts[digit]"); });
    });
    return finish(group_size, group_size, 0);
  }

  // A work-group counts a row. Each of its warps takes a contiguous part, one digit per work-item
  // in each round.
  KernelCode cooperative() && {
    const int64_t rounds = work_.length / kDigits;
    const Index item = Index::variable("item", kDigits);
    const auto for_each_round = [&](const auto& action) {
      for (int round = 0; round < rounds; ++round) {
        action(round, (item / kWarp * rounds + round) * kWarp + item % kWarp);
      }
    };
    code_.line("const int row = group;");
    code_.line("const int counts = item / {} * {};", kWarp, kDigits);
    code_.line("const int marks = counts + {};", kWarps * kDigits);
    code_.line("const uint own_bit = 1u << (item % {});", kWarp);
    for (int row = 0; row < 2 * kWarps; ++row) set(own_column(row), "0");
    for_each_round([&](int round, const Index& place) {
      code_.constant("int", fmt::format("digit{}", round), digit_at(place));
    });
    for_each_round([&](int round, const Index&) { rank_within_warp(round); });

    code_.barrier();
    code_.line("uint total = 0;");
    for (int warp = 0; warp < kWarps; ++warp) {
      const std::string count = code_.value("uint", get(own_column(warp)));
      set(own_column(warp), "total");
      code_.line("total += {};", count);
    }
    store(item + work_.length, "total");
    code_.barrier();
    for_each_round([&](int round, const Index& place) {
      store(place, fmt::format("{} + rank{}", get(for_digit("counts", round)), round));
    });
    return finish(kDigits, 1, kScratchWords);
  }

 private:
  // The scratch memory has a row of counts for each warp, and then a row of marks for each.
  static ScratchElement own_column(int row) {
    return {DType::uint32, std::to_string(row * kDigits), "item"};
  }

  static ScratchElement for_digit(const std::string& row, int round) {
    return {DType::uint32, row, fmt::format("digit{}", round)};
  }

  std::string get(const ScratchElement& from) const { return code_.dialect().load(from); }

  void set(const ScratchElement& to, const std::string& value) {
    code_.statement(code_.dialect().store(to, value));
  }

  // Each work-item sets its bit in the mark of its digit, and so finds its peers with the same
  // digit. The order of those atomic operations cannot change their result.
  void rank_within_warp(int round) {
    const ScratchElement count = for_digit("counts", round);
    const ScratchElement mark = for_digit("marks", round);
    code_.barrier();
    code_.statement(code_.dialect().atomic_or(mark, "own_bit"));
    code_.barrier();
    code_.line("const uint peers{} = {};", round, get(mark));
    code_.line("const uint rank{} = {} + {};", round, get(count),
               code_.call("count_bits", {fmt::format("peers{} & (own_bit - 1)", round)}));
    code_.barrier();
    code_.block(fmt::format("if ((peers{} >> (item % {})) == 1)", round, kWarp), [&] {
      set(count, fmt::format("rank{} + 1", round));
      set(mark, "0");
    });
  }

  std::string digit_at(const Index& place) {
    const Index::Bindings at = {{variable::kElement, row_ * work_.length + place}};
    return writer_.evaluate(work_.digits, {at}, {})[0][0];
  }

  void store(const Index& place, const std::string& value) {
    writer_.store(0, row_ * (work_.length + kDigits) + place, {value});
  }

  KernelCode finish(int group_size, int rows_per_group, int scratch_words) const {
    return {.text = code_.text(),
            .groups = ceil_div(work_.rows, rows_per_group),
            .group_size = group_size,
            .count = work_.rows,
            .scratch_words = scratch_words,
            .work_per_group = kWorkPerInstruction * work_.length * rows_per_group *
                              std::ssize(work_.digits.instructions)};
  }

  const RadixHistogramWork& work_;
  Index row_;
  Code& code_;
  BodyWriter writer_;
};

}  // namespace

KernelCode generate_radix_histogram(const Kernel& kernel, const GpuTarget& target, Code& code) {
  const bool cooperates = target.is_gpu_like() && target.group_size() == kDigits &&
                          kScratchWords * size_of(DType::uint32) <= target.scratch_bytes();
  if (cooperates) return RadixHistogramGenerator(kernel, code).cooperative();
  return RadixHistogramGenerator(kernel, code)
      .serial(target.is_gpu_like() ? target.group_size() : 1);
}

}  // namespace anygpu::codegen
