#pragma once

#include "autodiff/backward.h"

namespace anygpu {

// The gradients of a loop's inputs, given those of all its `results`. Missing or empty entries get
// none.
std::vector<Value> scan_gradients(const std::vector<Value>& results, const GradientSums& sums);

}  // namespace anygpu
