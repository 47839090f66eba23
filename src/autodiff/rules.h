#pragma once

#include "graph/value.h"

namespace anygpu {

// The gradients of a node's inputs, given its own. Missing or empty entries get none.
std::vector<Value> input_gradients(const Value& node, const Value& gradient);

}  // namespace anygpu
