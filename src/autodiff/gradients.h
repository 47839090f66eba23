#pragma once

#include "graph/value.h"

namespace anygpu {

// The vector-Jacobian product, by reverse-mode differentiation: the gradient of sum(output *
// weight) over all outputs, with respect to each of `targets`. A target that no output depends on
// gets zeros.
Values vjp(const Values& outputs, const Values& weights, const Values& targets);

// The gradients of a scalar.
Values gradients(const Value& loss, const Values& targets);

}  // namespace anygpu
