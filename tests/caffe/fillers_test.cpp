#include "caffe/net/fillers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <gtest/gtest.h>

#include "caffe/io/proto_files.h"
#include "fixtures.h"

namespace anygpu::caffe {
namespace {

// The default shape has a fan-in of 200 and a fan-out of 400.
Floats filled(const std::string& text, const Shape& shape = {100, 50, 2, 2}) {
  proto::FillerParameter filler;
  const SourceLocations locations(text, "filler", filler);
  std::mt19937_64 random(shape.size());
  return fill(filler, shape, random);
}

void expect_moments(const Floats& values, double mean, double variance) {
  double sum = 0;
  double squares = 0;
  for (const float value : values) {
    sum += value;
    squares += (value - mean) * (value - mean);
  }
  const auto count = static_cast<double>(values.size());
  EXPECT_NEAR(sum / count, mean, 0.03 * std::sqrt(variance));
  EXPECT_NEAR(squares / count, variance, 0.04 * variance);
}

TEST(Fillers, RandomOnesHaveTheirMeanAndVariance) {
  expect_moments(filled("type: 'uniform' min: 1 max: 7"), 4, 3);
  expect_moments(filled("type: 'gaussian' mean: -1 std: 2"), -1, 4);
  expect_moments(filled("type: 'xavier'"), 0, 1 / 200.0);
  expect_moments(filled("type: 'xavier' variance_norm: AVERAGE"), 0, 1 / 300.0);
  expect_moments(filled("type: 'msra' variance_norm: FAN_OUT"), 0, 2 / 400.0);
}

TEST(Fillers, ALargeGaussianBlobHasTailsAndNoRepeats) {
  const Floats values = filled("type: 'gaussian'", {300'000});
  const auto in_tails = [](float value) { return std::abs(value) > 2; };
  EXPECT_NEAR(std::ranges::count_if(values, in_tails) / 3e5, 0.0455, 0.002);
  EXPECT_GT(std::set(values.begin(), values.end()).size(), 295'000);
}

TEST(Fillers, SparseKeepsAFewWeightsPerInput) {
  EXPECT_NEAR(std::ranges::count(filled("type: 'gaussian' sparse: 10"), 0), 18000, 200);
  expect_error([] { filled("type: 'xavier' sparse: 10"); }, "only the gaussian filler");
}

TEST(Fillers, PositiveUnitballRowsSumToOne) {
  const Floats values = filled("type: 'positive_unitball'", {2, 5});
  EXPECT_GT(std::ranges::min(values), 0);
  EXPECT_NEAR(std::accumulate(values.begin() + 5, values.end(), 0.0), 1, 1e-6);
}

TEST(Fillers, ConstantAndBilinear) {
  expect_near(filled("value: 2", {3}), {2, 2, 2});
  expect_near(filled("type: 'bilinear'", {1, 1, 3, 3}),
              {0.25, 0.5, 0.25, 0.5, 1, 0.5, 0.25, 0.5, 0.25});
}

}  // namespace
}  // namespace anygpu::caffe
