// Prefix scans and reductions for any associative operation, as trees of element-wise operations.
#pragma once

#include <functional>
#include <optional>

#include "graph/value.h"

namespace anygpu {

struct Monoid {
  std::function<Value(const Value& earlier, const Value& later)> combine;
  double identity;
  std::optional<Reduction> reduction = {};  // set if the engine has a primitive for it
};

Monoid monoid_of(Reduction reduction, DType dtype);

// An inclusive prefix scan: element i combines the elements up to i along `axis`. With `segments`
// it is a segmented scan. Those ids are sorted along the axis, and broadcast against x.
Value cumulative(const Value& x, int axis, const Monoid& monoid, const Value& segments = {});

// The prefix sum, with a cheaper gradient.
Value cumulative_sum(const Value& x, int axis);

// Combines all elements along `axis`, which is kept with size 1.
Value fold(const Value& x, int axis, const Monoid& monoid);

}  // namespace anygpu
