// The rule by which a loss scale adapts. tests/caffe trains with it.
#include "autodiff/loss_scaling.h"

#include <cmath>

#include "engine/harness.h"
#include "graph/primitives.h"

namespace anygpu::testing {
namespace {

// The next factor and count of good steps, after one of many gradients held `elements`.
Array after(double factor, int good_steps, const Array& elements) {
  const Value gradient = input("gradient", {{std::ssize(elements)}});
  Values gradients(20, full({3}, 1));
  gradients[11] = gradient;
  const LossScale next =
      unscale(gradients, {full({}, factor), full({}, good_steps, DType::int32)}).next;
  const Contents known = {{gradient, elements}};
  return {evaluated(next.factor, known)[0], evaluated(next.good_steps, known)[0]};
}

TEST(LossScale, GrowsAfterARunOfGoodSteps) {
  EXPECT_EQ(after(8, 0, {1, -2}), (Array{8, 1}));
  EXPECT_EQ(after(8, 1998, {1, -2}), (Array{8, 1999}));
  EXPECT_EQ(after(8, 1999, {1, -2}), (Array{16, 0}));
}

TEST(LossScale, HalvesOnAnyInfinityOrNan) {
  for (const Array& bad : {Array{1, HUGE_VAL}, {-HUGE_VAL, 1}, {HUGE_VAL, -HUGE_VAL}, {1, NAN}}) {
    EXPECT_EQ(after(8, 5, bad), (Array{4, 0}));
    EXPECT_EQ(after(8, 1999, bad), (Array{4, 0}));
  }
}

TEST(LossScale, NeverBecomesZeroOrInfinite) {
  EXPECT_EQ(after(LossScale::kLeast, 0, {NAN})[0], LossScale::kLeast);
  EXPECT_EQ(after(LossScale::kGreatest, 1999, {0})[0], LossScale::kGreatest);
}

}  // namespace
}  // namespace anygpu::testing
