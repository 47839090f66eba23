#pragma once

#include "graph/value.h"

namespace anygpu {

// Reverse-mode differentiation: the gradient of sum(output * weight) over all outputs, with respect
// to each of `targets`. A target that no output depends on gets zeros.
std::vector<Value> vjp(const std::vector<Value>& outputs, const std::vector<Value>& weights,
                       const std::vector<Value>& targets);

// The gradients of a scalar.
std::vector<Value> gradients(const Value& loss, const std::vector<Value>& targets);

}  // namespace anygpu
