// A naive float64 interpreter of graphs. It shares no arithmetic or indexing with the engine, so
// that the two cannot be wrong in the same way.
#pragma once

#include <map>
#include <vector>

#include "graph/value.h"

namespace anygpu::testing {

using Array = std::vector<double>;  // row-major; every integer type fits exactly
using Contents = std::map<Value, Array>;

// Adds `outputs`, and the nodes on the way to them, to `known`, which must hold the inputs.
void evaluate(const Values& outputs, Contents& known);

Array evaluated(const Value& output, Contents known = {});

}  // namespace anygpu::testing
