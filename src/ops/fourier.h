#pragma once

#include "graph/value.h"

namespace anygpu {

// The discrete Fourier transform of complex numbers, along an axis of any length.
Value fourier_transform(const Value& x, int axis);

// Its inverse, times the length.
Value backward_fourier_transform(const Value& x, int axis);

}  // namespace anygpu
