#pragma once

#include "graph/value.h"

namespace anygpu {

struct Sorted {
  Value values;
  Value indices;  // the argsort, as int32
};

// Stable in both directions. NaN counts as larger than any number, and -0 as equal to 0.
Sorted sort(const Value& x, int axis, bool descending = false);

// An unsigned integer that orders the elements as sort() does.
Value sort_key(const Value& x);

}  // namespace anygpu
