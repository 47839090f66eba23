// Discrete Fourier transforms of any length, with NumPy's signs and scales.
#pragma once

#include <utility>

#include "anygpu/array.h"

namespace ag::fourier {

using Complex = std::pair<Array, Array>;  // the real and the imaginary part

Complex fft(const Complex& x, const Axes& axis = -1);
Complex ifft(const Complex& x, const Axes& axis = -1);

// For real signals, which their first n / 2 + 1 frequencies determine. By default n is even.
Complex rfft(const Array& x, int axis = -1);
Array irfft(const Complex& x, std::optional<int64_t> n = {}, int axis = -1);

}  // namespace ag::fourier
