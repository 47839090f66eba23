#pragma once

#include "compiler/ir/plan.h"
#include "compiler/ir/target.h"
#include "graph/value.h"

namespace anygpu {

// One of the caller's tensors: an input, an output, or both. With both, the output aliases the
// input and is updated in place.
struct Port {
  Value input;   // the input node for its old content, if any
  Value output;  // its new content, if any
};

Values outputs_of(const std::vector<Port>& ports);

// Slot i of the plan is the tensor of ports[i]. The ports' own types do not depend on `precision`.
// A plan that would take more than `budget` bytes recomputes temporaries, and may still take more.
Plan compile(const std::vector<Port>& ports, const Target& target,
             Precision precision = Precision::fp32, int64_t budget = INT64_MAX);

}  // namespace anygpu
