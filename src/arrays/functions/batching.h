#pragma once

#include "anygpu/transforms.h"

namespace ag {

// Like JAX's vmap: applies `function` to each slice of the batches, and stacks the results along a
// new first axis. If a primitive has no batching rule, the slices are computed in a loop.
Arrays for_each_row(const Function& function, const Arrays& batches);

}  // namespace ag
