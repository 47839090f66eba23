// Running totals and reductions for any associative operation, as trees of element-wise work.
#pragma once

#include <functional>
#include <optional>

#include "graph/value.h"

namespace anygpu {

struct Monoid {
  std::function<Value(const Value& earlier, const Value& later)> combine;
  double identity;
  std::optional<Reduction> reduction = {};  // if it is one of those
};

Monoid monoid_of(Reduction reduction, DType dtype);

// Element i joins the elements up to i along `axis`. With `segments`, which are sorted along the
// axis and broadcast against x, only those of its own segment.
Value cumulative(const Value& x, int axis, const Monoid& monoid, const Value& segments = {});

// The same for sums, with a cheaper gradient.
Value cumulative_sum(const Value& x, int axis);

// Joins all elements along `axis`, which stays with extent 1.
Value fold(const Value& x, int axis, const Monoid& monoid);

}  // namespace anygpu
