#pragma once

#include "graph/value.h"

namespace anygpu {

// Gradient checkpointing. Returns `results`, with a gradient that computes the nodes that are newer
// than `start` again. So the backward pass keeps only what those nodes read.
Values checkpoint(const Values& results, const Value& start);

}  // namespace anygpu
