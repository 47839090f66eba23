// Vectorization of any graph, as in JAX's vmap.
#pragma once

#include "graph/value.h"

namespace anygpu {

struct BatchedResults {
  Values values;
  std::vector<bool> is_batched;  // false for one that is the same for all examples
};

// Calls `function` once, with a tracer for one slice along the first axis of each batch. Returns
// its results for all slices, along a new first axis where they depend on the slice. Every
// primitive runs once for the whole batch, except a user's kernel, which is launched for each
// slice.
BatchedResults vmap(const std::function<Values(const Values& examples)>& function,
                    const Values& batches);

}  // namespace anygpu
