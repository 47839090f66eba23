#pragma once

#include <optional>

#include "graph/value.h"

namespace anygpu {

// The inverse of gather(): puts each of `values` into `base` at its index along `axis`. Indices
// are int32 and broadcast against the values, and those out of range are dropped. A `reduction`
// combines the values with the base. Without one, the last of equal indices wins. It uses no
// atomics, so it is deterministic.
Value scatter_along(const Value& base, const Value& indices, const Value& values, int axis,
                    std::optional<Reduction> reduction);

// `base` with `part` from the index `starts` on, which has an int32 scalar for each axis. The part
// must lie within the base. Where it can overwrite the base, it costs only what it writes.
Value update_slice(const Value& base, const Value& part, const Values& starts);

}  // namespace anygpu
