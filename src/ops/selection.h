// Embedding lookup and top-k.
#pragma once

#include "graph/value.h"

namespace anygpu {

// Row i of the result is row rows[i] of `table`. Rows are int32, and clamped to the table.
Value take_rows(const Value& table, const Value& rows);

struct Ranked {
  Value values;
  Value indices;  // int32
};

// The k largest along `axis`, in descending order. Among equal values the last comes first. It
// makes 2k passes over the data, and has no gradient.
Ranked top_k(const Value& x, int axis, int64_t k);

}  // namespace anygpu
