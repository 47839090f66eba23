// Pooling and depthwise convolutions, with a channel in each lane.
#include "backends/cpu/loops/common.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {
namespace {

using Channels [[gnu::vector_size(kWidth * 4), gnu::aligned(4), gnu::may_alias]] = float;

// Their sums are independent, which hides the latency of an addition.
constexpr int kMostVectors = 4;

// One tap, for one vector of channels.
struct Tap {
  const StencilRow& row;
  int64_t element;  // of the images
  int64_t weight;
  uint32_t number;

  Channels value() const { return *reinterpret_cast<const Channels*>(row.images + element); }
};

struct Sum {
  Channels sum{};

  void take(const Tap& tap) { sum += tap.value(); }
  void store(void* to, const StencilRow& /*row*/) const { *static_cast<Channels*>(to) = sum; }
};

struct WeightedSum : Sum {
  void take(const Tap& tap) {
    const float* weights = static_cast<const float*>(tap.row.second_input) + tap.weight;
    sum += tap.value() * *reinterpret_cast<const Channels*>(weights);
  }
};

struct RoutedSum : Sum {
  void take(const Tap& tap) {
    const uint8_t* winners = static_cast<const uint8_t*>(tap.row.second_input) + tap.element;
    sum += widened<Unchanged<uint8_t>>(winners) == tap.number ? tap.value() : Channels{};
  }
};

// NOLINTBEGIN(misc-redundant-expression): a != a finds a NaN
struct Max {
  Channels max = Channels{} - __builtin_inff();

  void take(const Tap& tap) {
    const Channels value = tap.value();
    max = ((max > value) | (max != max)) ? max : value;
  }
  void store(void* to, const StencilRow& /*row*/) const { *static_cast<Channels*>(to) = max; }
};

struct Argmax : Max {
  Words winner{};

  void take(const Tap& tap) {
    winner = tap.value() > max ? Words{} + tap.number : winner;
    Max::take(tap);
  }
  void store(void* to, const StencilRow& row) const {
    *static_cast<Words*>(to) = max != max ? Words{} + static_cast<uint32_t>(row.last_tap) : winner;
  }
};
// NOLINTEND(misc-redundant-expression)

template <typename Accumulator, int kVectors>
void reduce_channels(const StencilRow& given, int64_t first_channel) {
  const StencilRow row = given;
  Word* to = static_cast<Word*>(row.results) + first_channel;
  for (int pixel = 0; pixel < row.pixel_count; ++pixel, to += row.channels) {
    const TapRun run = row.pixels[pixel];
    Accumulator accumulators[kVectors];
    for (int line = 0; line < row.line_count; ++line) {
      int64_t source = row.lines[line].source + run.source;
      int64_t number = row.lines[line].number + run.number;
      for (int i = 0; i < run.count; ++i, source += row.source_step, number += row.number_step) {
#pragma GCC unroll 4
        for (int64_t v = 0; v < kVectors; ++v) {
          const int64_t channel = first_channel + v * kWidth;
          accumulators[v].take({row, source * row.channels + channel,
                                number * row.channels + channel, static_cast<uint32_t>(number)});
        }
      }
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) accumulators[v].store(to + v * kWidth, row);
  }
}

// A few channels go along the whole row, so that their weights and pixels stay in the first-level
// cache. The last go first, because their vector may overwrite the start of the next pixel.
template <typename Accumulator>
void reduce_row(const StencilRow& row) {
  constexpr void (*kLoops[kMostVectors])(const StencilRow&, int64_t) = {
      reduce_channels<Accumulator, 1>, reduce_channels<Accumulator, 2>,
      reduce_channels<Accumulator, 3>, reduce_channels<Accumulator, 4>};
  const int64_t vectors = (row.channels + kWidth - 1) / kWidth;
  for (int64_t first = (vectors - 1) / kMostVectors * kMostVectors; first >= 0;
       first -= kMostVectors) {
    kLoops[smaller<int64_t>(vectors - first, kMostVectors) - 1](row, first * kWidth);
  }
}

}  // namespace

StencilLoop choose_stencil(op::Stencil::Kind kind) {
  using enum op::Stencil::Kind;
  // clang-format off
  switch (kind) {
    case sum: return reduce_row<Sum>;
    case max: return reduce_row<Max>;
    case argmax: return reduce_row<Argmax>;
    case routed_sum: return reduce_row<RoutedSum>;
    default: return reduce_row<WeightedSum>;
  }
  // clang-format on
}

}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
// NOLINTEND(modernize-avoid-c-arrays)
