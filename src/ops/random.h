// Counter-based random numbers. An element depends on its logical index alone, so results are
// the same on every device and in every layout.
#pragma once

#include "graph/operators.h"

namespace anygpu {

// Two uint32 scalars that identify a stream of numbers.
struct RandomKey {
  Value seed;
  Value step;

  // An independent stream.
  RandomKey derive(uint32_t purpose) const;
};

Value random_bits(const RandomKey& key, const Shape& shape);

// In [0, 1).
Value random_uniform(const RandomKey& key, const Shape& shape);

Value random_normal(const RandomKey& key, const Shape& shape);

// Int32 in [0, count), for counts up to 2^24.
Value random_integers(const RandomKey& key, const Shape& shape, int64_t count);

// Zeroes each element with probability `ratio`, and scales the others to keep the mean.
Value dropout(const Value& x, double ratio, const RandomKey& key);

}  // namespace anygpu
