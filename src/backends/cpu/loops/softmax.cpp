// What attention does to a block of scores between its products.
#include "backends/cpu/loops/common.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {
namespace {

constexpr float kMinusInfinity = -__builtin_inff();

// Denormal weights would slow the next product many times over, and add nothing to it.
float weight_of(float exponent) {
  constexpr float kNegligible = -80;
  // With a choice in place of the mask, GCC makes branches and does not vectorise.
  const uint32_t mask = static_cast<uint32_t>(exponent < kNegligible) - 1;
  return as_float(as_bits(exponential(as_float(as_bits(exponent) & mask))) & mask);
}

// Makes scores of one line's dot products, and multiplies `derivatives` by the scores' own.
void score_line(const ScoreBlock& block, int line, float* __restrict derivatives) {
  const int width = block.width;
  const int first = line * width;
  float* __restrict scores = block.scores + first;
  for (int i = 0; i < width; ++i) scores[i] *= block.scale;
  for (int i = 0; i < width && block.soft_cap > 0; ++i) {
    const float ratio = __builtin_tanhf(scores[i] / block.soft_cap);
    scores[i] = ratio * block.soft_cap;
    derivatives[i] *= 1 - ratio * ratio;
  }
  if (block.bias != nullptr) {
    for (int i = 0; i < width; ++i) scores[i] += block.bias[first + i];
  }
  if (block.visible != nullptr) {
    for (int i = 0; i < width; ++i) {
      const bool is_visible = block.visible[first + i] != 0;
      scores[i] = is_visible ? scores[i] : block.hidden_score;
      derivatives[i] = is_visible ? derivatives[i] : 0;
    }
  }
  for (int i = 0; i < width; ++i) {
    scores[i] = block.direction * (line - i) > block.limit ? kMinusInfinity : scores[i];
  }
}

void apply_factors(const ScoreBlock& block, float* __restrict values) {
  if (block.factors == nullptr) return;
  for (int i = 0; i < block.lines * block.width; ++i) values[i] *= block.factors[i];
}

}  // namespace

void update_softmax(const ScoreBlock& given, const OnlineSoftmax& state) {
  const ScoreBlock block = given;
  const int width = block.width;
  float unused[kWidestMicroKernel] = {};
  float shifts[kWidestMicroKernel];
  float corrections[kWidestMicroKernel];
  float totals[kWidestMicroKernel] = {};
  for (int i = 0; i < width; ++i) shifts[i] = state.maxima[i];
  for (int line = 0; line < block.lines; ++line) {
    score_line(block, line, unused);
    for (int i = 0; i < width; ++i) shifts[i] = larger(shifts[i], block.scores[line * width + i]);
  }
  for (int i = 0; i < width; ++i) {
    const float before = state.maxima[i];
    state.maxima[i] = shifts[i];
    shifts[i] = shifts[i] == kMinusInfinity ? 0 : shifts[i];
    corrections[i] = weight_of((before - shifts[i]) * block.softmax_factor);
  }
  for (int line = 0; line < block.lines; ++line) {
    float* __restrict scores = block.scores + int64_t{line} * width;
    for (int i = 0; i < width; ++i) {
      scores[i] = weight_of((scores[i] - shifts[i]) * block.softmax_factor);
      totals[i] += scores[i];
    }
  }
  apply_factors(block, block.scores);
  for (int i = 0; i < width; ++i) state.totals[i] = state.totals[i] * corrections[i] + totals[i];
  for (int line = 0; line < state.sum_lines; ++line) {
    for (int i = 0; i < width; ++i) state.sums[line * width + i] *= corrections[i];
  }
}

void differentiate_softmax(const ScoreBlock& given, const QueryStatistics& statistics,
                           float* gradients) {
  const ScoreBlock block = given;
  const int width = block.width;
  float maxima[kWidestMicroKernel];
  float log_sums[kWidestMicroKernel];
  float deltas[kWidestMicroKernel];
  const auto take_statistics = [&](int first, int step) {
    for (int i = 0; i < width; ++i) {
      maxima[i] = statistics.maxima[first + i * step];
      log_sums[i] = statistics.log_sums[first + i * step];
      deltas[i] = statistics.deltas[first + i * step];
    }
  };
  if (block.direction > 0) take_statistics(0, 1);
  apply_factors(block, gradients);
  for (int line = 0; line < block.lines; ++line) {
    if (block.direction < 0) take_statistics(line, 0);
    float* __restrict own = gradients + int64_t{line} * width;
    for (int i = 0; i < width; ++i) own[i] -= deltas[i];
    score_line(block, line, own);
    float* __restrict scores = block.scores + int64_t{line} * width;
    for (int i = 0; i < width; ++i) {
      scores[i] = weight_of((scores[i] - maxima[i]) * block.softmax_factor - log_sums[i]);
      own[i] *= scores[i];
    }
  }
  apply_factors(block, block.scores);
}

}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
// NOLINTEND(modernize-avoid-c-arrays)
