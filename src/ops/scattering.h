#pragma once

#include <optional>

#include "graph/value.h"

namespace anygpu {

// The inverse of gather(): puts each of `values` into `base` at its position along `axis`.
// Positions are int32, broadcast against the values, and are dropped if they lie outside. Values
// that meet are joined with the base by `reduction`; without one, the last wins. It uses no
// atomics, so the result has the same bits in every run.
Value scatter_along(const Value& base, const Value& positions, const Value& values, int axis,
                    std::optional<Reduction> reduction);

}  // namespace anygpu
