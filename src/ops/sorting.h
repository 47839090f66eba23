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

// The first k of a descending sort. For a small k it costs about one pass over x.
Sorted largest(const Value& x, int axis, int64_t k);

}  // namespace anygpu
