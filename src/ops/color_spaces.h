// Conversions between colour spaces. The last axis holds the three channels, as floats.
#pragma once

#include "graph/value.h"

namespace anygpu {

// Hue is a fraction of a full turn. hsv_to_rgb() wraps it around.
Value rgb_to_hsv(const Value& x);
Value hsv_to_rgb(const Value& x);

// The luma of ITU-R BT.601, as one channel.
Value rgb_to_grayscale(const Value& x);

}  // namespace anygpu
