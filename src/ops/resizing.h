// Changing the resolution along one axis.
#pragma once

#include "graph/value.h"

namespace anygpu {

// Each element `times` in a row.
Value repeat(const Value& x, int axis, int64_t times);

// Interpolates linearly between neighbours. The first and the last element keep their values.
Value resize_linear(const Value& x, int axis, int64_t extent);

// The same for elements that are pixels, whose outer edges stay in place.
Value resize_pixels(const Value& x, int axis, int64_t extent);

// Each pixel is the one in which its centre lies.
Value resize_nearest(const Value& x, int axis, int64_t extent);

// Element i is x[i - distance], or `padding` where x has none.
Value shifted(const Value& x, int axis, int64_t distance, int64_t extent, double padding);

}  // namespace anygpu
