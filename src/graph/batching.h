// Turns the graph for one example into the graph for many.
#pragma once

#include <optional>

#include "graph/scan.h"

namespace anygpu {

// `results` are computed from `examples`, which stand for one slice of each of `batches`. Gives the
// results of all slices along a new first axis, or nothing if a node in between has no such form.
std::optional<Values> batched(const Values& results, const Values& examples, const Values& batches);

}  // namespace anygpu
