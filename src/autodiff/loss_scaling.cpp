#include "autodiff/loss_scaling.h"

#include <limits>

#include "autodiff/gradients.h"
#include "ops/arrays.h"

namespace anygpu {
namespace {

// A sum is not finite if any of its terms is not, and it is the cheapest pass over a tensor.
Value are_all_finite(const Values& tensors) {
  Values sums = {full({1}, 0)};
  for (const Value& tensor : tensors) sums.push_back(reshape(total(tensor), {1}));
  return less(abs(total(concat(sums, 0))), std::numeric_limits<double>::infinity());
}

LossScale adapted(const LossScale& scale, const Value& is_good) {
  const Value good_steps = scale.good_steps + 1;
  const Value stays = less(good_steps, LossScale::kStepsToGrow);
  const Value factor = scale.factor * where(is_good, where(stays, 1, 2), 0.5);
  return {minimum(maximum(factor, LossScale::kLeast), LossScale::kGreatest),
          where(logical_and(is_good, stays), good_steps, 0)};
}

}  // namespace

Values scaled_gradients(const Value& loss, const Values& targets, const LossScale& scale) {
  return gradients(loss * scale.factor, targets);
}

Unscaled unscale(Values gradients, const LossScale& scale) {
  const Value are_finite = are_all_finite(gradients);
  const Value inverse = 1 / scale.factor;
  for (Value& gradient : gradients) gradient = gradient * inverse;
  return {std::move(gradients), are_finite, adapted(scale, are_finite)};
}

}  // namespace anygpu
