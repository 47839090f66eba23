#pragma once

#include "graph/value.h"

namespace anygpu {

struct Complex {
  Value real;
  Value imaginary;
};

// The discrete Fourier transform along an axis of any length, for float32 or float64. Swapping the
// real and imaginary parts before and after gives the inverse transform, times the length.
Complex fourier_transform(const Complex& x, int axis);

}  // namespace anygpu
