// Vectorization, as in JAX's vmap: turns the graph for one example into the graph for a batch.
#pragma once

#include <optional>

#include "graph/scan.h"

namespace anygpu {

// A view of `x` with a new first axis of size `count`.
Value repeated(const Value& x, int64_t count);

// Whether with_batch_axis() is all that the node needs.
bool takes_batch_axis(const Value& node);

// The same op, for operands that have a new leading batch axis.
Op with_batch_axis(Op op);

// `results` are computed from `examples`, each of which is a tracer for one slice of a batch.
// Returns the results of all slices along a new first axis, or nothing if a node on the way does
// not take a batch axis. vmap.h handles every node.
std::optional<Values> batched(const Values& results, const Values& examples, const Values& batches);

}  // namespace anygpu
