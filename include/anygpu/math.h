// Element-wise functions. Their arguments broadcast, and are promoted to one type. Where a function
// needs floats, integers become float32.
#pragma once

#include "anygpu/array.h"

namespace ag {

Array abs(const Array& x);
Array acos(const Array& x);
Array acosh(const Array& x);
Array asin(const Array& x);
Array asinh(const Array& x);
Array atan(const Array& x);
Array atanh(const Array& x);
Array bitwise_invert(const Array& x);
Array ceil(const Array& x);
Array cos(const Array& x);
Array cosh(const Array& x);
Array erf(const Array& x);
Array erfc(const Array& x);
Array exp(const Array& x);
Array expm1(const Array& x);
Array floor(const Array& x);
Array isfinite(const Array& x);
Array isinf(const Array& x);
Array isnan(const Array& x);
Array log(const Array& x);
Array log10(const Array& x);
Array log1p(const Array& x);
Array log2(const Array& x);
Array logical_not(const Array& x);
Array negative(const Array& x);
Array positive(const Array& x);
Array reciprocal(const Array& x);
Array rsqrt(const Array& x);
Array sign(const Array& x);
Array signbit(const Array& x);
Array sin(const Array& x);
Array sinh(const Array& x);
Array sqrt(const Array& x);
Array square(const Array& x);
Array tan(const Array& x);
Array tanh(const Array& x);
Array trunc(const Array& x);

Array add(const Array& a, const Array& b);
Array atan2(const Array& a, const Array& b);
Array bitwise_and(const Array& a, const Array& b);
Array bitwise_left_shift(const Array& a, const Array& b);
Array bitwise_or(const Array& a, const Array& b);
Array bitwise_right_shift(const Array& a, const Array& b);
Array bitwise_xor(const Array& a, const Array& b);
Array copysign(const Array& a, const Array& b);
Array divide(const Array& a, const Array& b);
Array equal(const Array& a, const Array& b);
Array floor_divide(const Array& a, const Array& b);
Array fmod(const Array& a, const Array& b);
Array greater(const Array& a, const Array& b);
Array greater_equal(const Array& a, const Array& b);
Array hypot(const Array& a, const Array& b);
Array less(const Array& a, const Array& b);
Array less_equal(const Array& a, const Array& b);
Array logaddexp(const Array& a, const Array& b);
Array logical_and(const Array& a, const Array& b);
Array logical_or(const Array& a, const Array& b);
Array logical_xor(const Array& a, const Array& b);
Array maximum(const Array& a, const Array& b);
Array minimum(const Array& a, const Array& b);
Array multiply(const Array& a, const Array& b);
Array nextafter(const Array& a, const Array& b);
Array not_equal(const Array& a, const Array& b);
Array pow(const Array& a, const Array& b);
Array remainder(const Array& a, const Array& b);
Array subtract(const Array& a, const Array& b);

// Of real numbers too. The gradient of a loss L at x + iy is dL/dx + i dL/dy, as in PyTorch.
Array real(const Array& x);
Array imag(const Array& x);
Array conj(const Array& x);
Array make_complex(const Array& real, const Array& imaginary);

Array round(const Array& x, int decimals = 0);  // ties go to the even neighbour
Array clip(const Array& x, const std::optional<Array>& min, const std::optional<Array>& max);
Array where(const Array& condition, const Array& yes, const Array& no);
Array isclose(const Array& a, const Array& b, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false);

// clang-format off
inline Array operator-(const Array& x) { return negative(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }
inline Array operator+(const Array& a, const Array& b) { return add(a, b); }
inline Array operator-(const Array& a, const Array& b) { return subtract(a, b); }
inline Array operator*(const Array& a, const Array& b) { return multiply(a, b); }
inline Array operator/(const Array& a, const Array& b) { return divide(a, b); }
inline Array operator%(const Array& a, const Array& b) { return remainder(a, b); }
inline Array operator&(const Array& a, const Array& b) { return bitwise_and(a, b); }
inline Array operator|(const Array& a, const Array& b) { return bitwise_or(a, b); }
inline Array operator^(const Array& a, const Array& b) { return bitwise_xor(a, b); }
inline Array operator<(const Array& a, const Array& b) { return less(a, b); }
inline Array operator<=(const Array& a, const Array& b) { return less_equal(a, b); }
inline Array operator>(const Array& a, const Array& b) { return greater(a, b); }
inline Array operator>=(const Array& a, const Array& b) { return greater_equal(a, b); }
inline Array operator==(const Array& a, const Array& b) { return equal(a, b); }
inline Array operator!=(const Array& a, const Array& b) { return not_equal(a, b); }
// clang-format on

}  // namespace ag
