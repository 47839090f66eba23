// Vectorization, as in JAX's vmap: turns the graph for one example into the graph for a batch.
#pragma once

#include <optional>

#include "graph/scan.h"

namespace anygpu {

// `results` are computed from `examples`, each of which is a tracer for one slice of a batch.
// Returns the results of all slices along a new first axis, or nothing if a node on the way has no
// batching rule.
std::optional<Values> batched(const Values& results, const Values& examples, const Values& batches);

}  // namespace anygpu
