#pragma once

#include "compiler/ir/plan.h"
#include "compiler/ir/target.h"
#include "graph/value.h"

namespace anygpu {

// The role of one of the caller's tensors. With both roles it is updated in place.
struct Port {
  Value input;   // the input node that stands for its old content, if any
  Value output;  // its new content, if any
};

std::vector<Value> outputs_of(const std::vector<Port>& ports);

// Slot i of the plan is the tensor of ports[i]. The ports' own types do not depend on `precision`.
Plan compile(const std::vector<Port>& ports, const Target& target,
             Precision precision = Precision::fp32);

}  // namespace anygpu
