// Dynamic loss scaling. Small gradients vanish in float16, so the backward pass starts from a large
// multiple of the loss. A step whose gradients overflow is skipped, and the multiple adapts.
#pragma once

#include "graph/value.h"

namespace anygpu {

// The state between steps. Both values are scalars.
struct LossScale {
  // Powers of two, so that scaling loses nothing.
  static constexpr float kFirst = 0x1p15F;
  static constexpr float kLeast = 0x1p-16F;
  static constexpr float kGreatest = 0x1p32F;

  // The factor doubles after this many good steps in a row.
  static constexpr int32_t kStepsToGrow = 2000;

  Value factor;      // float32
  Value good_steps;  // int32; counts the steps since the factor changed
};

// The gradients of the scalar `loss`, times the factor.
Values scaled_gradients(const Value& loss, const Values& targets, const LossScale& scale);

struct Unscaled {
  Values gradients;
  Value are_finite;  // if not, the step must leave the weights and the optimiser's state alone
  LossScale next;
};

// Takes the scaled gradients of one step, or their sums over several batches.
Unscaled unscale(Values gradients, const LossScale& scale);

}  // namespace anygpu
