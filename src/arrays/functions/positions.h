#pragma once

#include "arrays/core/operation.h"

namespace ag {

// Integers as int32 positions along an axis, of which negative ones count from the end. One that
// lies outside is an error if the host knows it, and else becomes -1 or `extent`.
Value positions_in(Operation& operation, const Array& indices, int64_t extent);

}  // namespace ag
