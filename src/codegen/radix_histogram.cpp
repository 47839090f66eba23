// The counting step of a radix sort. See op::RadixHistogram.
#include "codegen/body_writer.h"
#include "codegen/generators.h"
#include "support/integers.h"

namespace anygpu::opencl {
namespace {

constexpr int kDigits = op::RadixHistogram::kDigits;
constexpr int kBand = 32;  // work-items whose bits fill a word
constexpr int kBands = kDigits / kBand;
constexpr int kScratchWords = 2 * kBands * kDigits;

class TallyGenerator {
 public:
  TallyGenerator(const Kernel& kernel, const GpuTarget& tuning)
      : work_(std::get<RadixHistogramWork>(kernel.work)),
        row_(Index::variable("row", work_.rows)),
        code_(tuning.compute_capability()),
        writer_(kernel, code_) {}

  // Each work-item counts a row alone.
  KernelCode serial(int group_size) && {
    code_.line("const int row = group * {} + item;", group_size);
    code_.block("if (row < count)", [&] {
      code_.line("ushort counts[{}];", kDigits);
      code_.loop("digit", kDigits, false, [&](const Index&) { code_.line("counts[digit] = 0;"); });
      code_.loop("place", work_.length, false, [&](const Index& place) {
        store(place, fmt::format("counts[{}]++", digit_at(place)));
      });
      code_.loop("digit", kDigits, false,
                 [&](const Index& digit) { store(digit + work_.length, "counts[digit]"); });
    });
    return finish(group_size, group_size, 0);
  }

  // A group counts a row, and each of its bands a stretch of that, one digit per work-item and
  // round.
  KernelCode together() && {
    const int64_t rounds = work_.length / kDigits;
    const Index item = Index::variable("item", kDigits);
    const auto for_each_round = [&](const auto& action) {
      for (int round = 0; round < rounds; ++round) {
        action(round, (item / kBand * rounds + round) * kBand + item % kBand);
      }
    };
    code_.line("const int row = group;");
    code_.line("local uint* const words = (local uint*)scratch;");
    code_.line("local uint* const counts = words + item / {} * {};", kBand, kDigits);
    code_.line("local uint* const marks = counts + {};", kBands * kDigits);
    code_.line("const uint own_bit = 1u << (item % {});", kBand);
    for (int line = 0; line < 2 * kBands; ++line)
      code_.line("words[{} + item] = 0;", line * kDigits);
    for_each_round([&](int round, const Index& place) {
      code_.line("const int digit{} = {};", round, digit_at(place));
    });
    for_each_round([&](int round, const Index&) { rank_within_band(round); });

    barrier();
    code_.line("uint total = 0;");
    for (int band = 0; band < kBands; ++band) {
      code_.line(
          "{{ const uint own = words[{0} + item]; words[{0} + item] = total; total += own; }}",
          band * kDigits);
    }
    store(item + work_.length, "total");
    barrier();
    for_each_round([&](int round, const Index& place) {
      store(place, fmt::format("counts[digit{0}] + rank{0}", round));
    });
    return finish(kDigits, 1, kScratchWords);
  }

 private:
  // Work-items with the same digit find each other by their bits. The order of those atomic
  // operations cannot change their result.
  void rank_within_band(int round) {
    const std::string count_bits = code_.function("count_bits");
    barrier();
    code_.line("atomic_or(marks + digit{}, own_bit);", round);
    barrier();
    code_.line("const uint peers{0} = marks[digit{0}];", round);
    code_.line("const uint rank{0} = counts[digit{0}] + {1}(peers{0} & (own_bit - 1));", round,
               count_bits);
    barrier();
    code_.block(fmt::format("if ((peers{} >> (item % {})) == 1)", round, kBand), [&] {
      code_.line("counts[digit{0}] = rank{0} + 1;", round);
      code_.line("marks[digit{}] = 0;", round);
    });
  }

  void barrier() { code_.line("barrier(CLK_LOCAL_MEM_FENCE);"); }

  std::string digit_at(const Index& place) {
    const Index::Bindings at = {{variable::kElement, row_ * work_.length + place}};
    return writer_.evaluate(work_.digits, {at}, {})[0][0];
  }

  void store(const Index& place, const std::string& value) {
    writer_.store(0, row_ * (work_.length + kDigits) + place, value);
  }

  KernelCode finish(int group_size, int rows_per_group, int scratch_words) const {
    return {.text = code_.text(),
            .groups = ceil_div(work_.rows, rows_per_group),
            .group_size = group_size,
            .count = work_.rows,
            .scratch_floats = scratch_words,
            .work_per_group = kWorkPerInstruction * work_.length * rows_per_group *
                              std::ssize(work_.digits.instructions)};
  }

  const RadixHistogramWork& work_;
  Index row_;
  Code code_;
  BodyWriter writer_;
};

}  // namespace

KernelCode generate_tally(const Kernel& kernel, const GpuTarget& tuning) {
  const bool works_together = tuning.is_wide() && tuning.group_size() == kDigits &&
                              kScratchWords * size_of(DType::uint32) <= tuning.scratch_bytes();
  if (works_together) return TallyGenerator(kernel, tuning).together();
  return TallyGenerator(kernel, tuning).serial(tuning.is_wide() ? tuning.group_size() : 1);
}

}  // namespace anygpu::opencl
