#pragma once

#include "compiler/plan.h"
#include "compiler/target.h"
#include "graph/value.h"

namespace anygpu {

// The role of one of the caller's tensors. With both roles it is updated in place.
struct Port {
  Value input;   // the input node that stands for its old content, if any
  Value output;  // its new content, if any
};

// Slot i of the plan is the tensor of ports[i].
Plan compile(const std::vector<Port>& ports, const Target& target);

}  // namespace anygpu
