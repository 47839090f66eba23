// Numbers that the host knows.
#pragma once

#include <complex>
#include <variant>

#include "anygpu/dtype.h"
#include "arrays/core/leaves.h"

namespace ag {

using Number = std::variant<bool, int64_t, uint64_t, double, std::complex<double>>;

// NaN for one that has an imaginary part.
double to_double(const Number& number);

// Holds every 64-bit integer, signed or not. A long double does not on Apple's processors.
__extension__ using WideInteger = __int128;

// Nothing for a float.
std::optional<WideInteger> to_integer(const Number& number);

bool is_less(const Number& a, const Number& b);

bool fits(const Number& number, anygpu::DType dtype);

// The value of a host scalar of one of Number's types.
Number number_in(const Value& scalar);

// A scalar that plans take as data, or within jit a constant. Fails if an integer type cannot hold
// it.
Value scalar(const Number& number, anygpu::DType dtype);

}  // namespace ag
