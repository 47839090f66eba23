#include "anygpu/math.h"

#include <cfloat>
#include <cmath>

#include "arrays/core/operation.h"
#include "graph/complex.h"
#include "ops/activations.h"

namespace ag {
namespace {

using Formula = Value (*)(const Values&);

// Applies `formula` after promoting the arguments to their common type.
Array promoted(const Arrays& x, Formula formula) {
  return apply(x, formula, result_type(x));
}

Array plain(ScalarOp op, const Arrays& x, DType dtype) {
  return apply(
      x, [op](const Values& v) { return map(op, v); }, dtype);
}

Array of_floats(ScalarOp op, const Arrays& x) {
  return plain(op, x, inexact(result_type(x)));
}

// For an operation whose result would be wrong if a wide integer were rounded to a float first.
Array exact(ScalarOp op, const Arrays& x) {
  return apply_exactly(x, [op](const Values& v) { return map(op, v); });
}

Array exact_if_float(ScalarOp op, const Arrays& x, DType dtype) {
  return is_float(dtype) ? exact(op, x) : plain(op, x, dtype);
}

// As in NumPy, bools count as int8 here.
DType numeric_type(const Arrays& x) {
  const DType dtype = result_type(x);
  return dtype == DType::boolean ? DType::int8 : dtype;
}

Array of_common_type(ScalarOp op, const Arrays& x, std::optional<ScalarOp> for_bools = {}) {
  const DType dtype = result_type(x);
  if (dtype == DType::boolean && for_bools) op = *for_bools;
  const anygpu::ScalarOpRow& row = row_of(op);
  const bool is_logic =
      row.signature == anygpu::Signature::logic || row.signature == anygpu::Signature::integers;
  if (is_logic ? is_inexact(dtype) : dtype == DType::boolean) {
    fail<TypeError>("{}: is not defined for {}", row.name, dtype);
  }
  const bool may_cancel = op == ScalarOp::add || op == ScalarOp::subtract;
  return may_cancel ? exact_if_float(op, x, dtype) : plain(op, x, dtype);
}

// Integers are whole already.
Array rounded(const Array& x, Formula formula) {
  return is_inexact(x.dtype()) ? promoted({x}, formula) : copy(x);
}

// Compares a uint64 with a signed integer. No single type holds both.
Array compared_across_signs(ScalarOp op, const Array& a, const Array& b) {
  return apply({a, b}, [op](const Values& v) {
    const auto sign_of = [](const Value& x) { return cast(sign(x), DType::int32); };
    const Value is_negative = less(is_signed(v[0].dtype()) ? v[0] : v[1], 0);
    return where(is_negative, map(op, sign_of(v[0]), sign_of(v[1])),
                 map(op, cast(v[0], DType::uint64), cast(v[1], DType::uint64)));
  });
}

// A plain number outside the range of the other operand's type compares like an infinity.
Array compared(ScalarOp op, const Array& a, const Array& b) {
  Arrays x = {a, b};
  DType dtype = result_type(x);
  if (is_float(dtype) && is_integer(a.dtype()) && is_integer(b.dtype())) {
    return compared_across_signs(op, a, b);
  }
  if (is_float(dtype)) return exact(op, x);
  for (Array& side : x) {
    if (const auto number = number_of(side); number && !fits(*number, dtype)) {
      side = std::copysign(INFINITY, to_double(*number));
      dtype = DType::float32;
    }
  }
  return plain(op, x, dtype);
}

Value with_sign_of(const anygpu::Operand& size, const Value& sign) {
  return map(ScalarOp::copysign, size, sign);
}

// Whether rounding the quotient toward zero has rounded it up.
Value rounds_up(const Value& rest, const Value& divisor) {
  return logical_and(not_equal(rest, 0), not_equal(less(rest, 0), less(divisor, 0)));
}

Value floored_quotient(const Values& x) {
  const Value rest = map(ScalarOp::remainder, x);
  const Value correction = cast(rounds_up(rest, x[1]), rest.dtype());
  if (!is_float(rest.dtype())) return map(ScalarOp::quotient, x) - correction;
  const Value whole = map(ScalarOp::round, {(x[0] - rest) / x[1] - correction});
  const Value exact = stop_gradient(x[0] / x[1]);
  // Beside an infinity the result is floor(x / y), as the array API standard prefers.
  const Value is_infinite = logical_or(equal(abs(x[0]), INFINITY), equal(abs(x[1]), INFINITY));
  return where(logical_or(equal(x[1], 0), is_infinite), exact,
               where(equal(whole, 0), with_sign_of(0, exact), whole));
}

Value floored_remainder(const Values& x) {
  const Value rest = map(ScalarOp::remainder, x);
  Value floored = where(rounds_up(rest, x[1]), rest + x[1], rest);
  if (!is_float(rest.dtype())) return floored;
  // A zero has the sign of the divisor, and keeps its gradient.
  const Value zero =
      where(less(x[1], 0), -(stop_gradient(rest) - rest), rest - stop_gradient(rest));
  return where(equal(rest, 0), zero, floored);
}

// A negative exponent rounds toward zero.
Value integer_power(const Values& x) {
  const Value vanishes = logical_and(less(x[1], 0), not_equal(abs(x[0]), 1));
  return where(vanishes, 0, map(ScalarOp::power, x));
}

// A step of five eighths of the relative spacing rounds to the neighbour, in either direction.
Value next_16_bit_float(const Values& x, DType dtype) {
  const bool is_half = dtype == DType::float16;
  const double largest = is_half ? 65504 : 0x1.FEp127;
  const Value step =
      maximum(abs(x[0]) * (is_half ? 0x1.4p-11 : 0x1.4p-8), is_half ? 0x1p-24 : 0x1p-133);
  const Value moved = where(less(largest, abs(x[0])), with_sign_of(largest, x[0]),
                            x[0] + with_sign_of(step, x[1] - x[0]));
  const Value signed_zero = where(equal(moved, 0), with_sign_of(0, x[0]), moved);
  return where(logical_or(equal(x[0], x[1]), is_nan(x[1])), x[1], signed_zero);
}

}  // namespace

// clang-format off
Array acos(const Array& x) { return of_floats(ScalarOp::acos, {x}); }
Array acosh(const Array& x) { return of_floats(ScalarOp::acosh, {x}); }
Array asin(const Array& x) { return of_floats(ScalarOp::asin, {x}); }
Array asinh(const Array& x) { return of_floats(ScalarOp::asinh, {x}); }
Array atan(const Array& x) { return of_floats(ScalarOp::atan, {x}); }
Array atanh(const Array& x) { return of_floats(ScalarOp::atanh, {x}); }
Array cos(const Array& x) { return exact(ScalarOp::cos, {x}); }
Array cosh(const Array& x) { return of_floats(ScalarOp::cosh, {x}); }
Array erf(const Array& x) { return of_floats(ScalarOp::erf, {x}); }
Array erfc(const Array& x) { return of_floats(ScalarOp::erfc, {x}); }
Array exp(const Array& x) { return of_floats(ScalarOp::exp, {x}); }
Array expm1(const Array& x) { return of_floats(ScalarOp::expm1, {x}); }
Array log(const Array& x) { return of_floats(ScalarOp::log, {x}); }
Array log10(const Array& x) { return of_floats(ScalarOp::log10, {x}); }
Array log1p(const Array& x) { return of_floats(ScalarOp::log1p, {x}); }
Array log2(const Array& x) { return of_floats(ScalarOp::log2, {x}); }
Array rsqrt(const Array& x) { return of_floats(ScalarOp::rsqrt, {x}); }
Array sin(const Array& x) { return exact(ScalarOp::sin, {x}); }
Array sinh(const Array& x) { return of_floats(ScalarOp::sinh, {x}); }
Array sqrt(const Array& x) { return of_floats(ScalarOp::sqrt, {x}); }
Array tan(const Array& x) { return exact(ScalarOp::tan, {x}); }
Array tanh(const Array& x) { return of_floats(ScalarOp::tanh, {x}); }
Array atan2(const Array& a, const Array& b) { return of_floats(ScalarOp::atan2, {a, b}); }
Array copysign(const Array& a, const Array& b) { return of_floats(ScalarOp::copysign, {a, b}); }
Array divide(const Array& a, const Array& b) { return of_floats(ScalarOp::divide, {a, b}); }
Array hypot(const Array& a, const Array& b) { return of_floats(ScalarOp::hypot, {a, b}); }

Array negative(const Array& x) { return of_common_type(ScalarOp::negate, {x}); }
Array subtract(const Array& a, const Array& b) { return of_common_type(ScalarOp::subtract, {a, b}); }
Array add(const Array& a, const Array& b) { return of_common_type(ScalarOp::add, {a, b}, ScalarOp::bit_or); }
Array multiply(const Array& a, const Array& b) { return of_common_type(ScalarOp::multiply, {a, b}, ScalarOp::bit_and); }
Array maximum(const Array& a, const Array& b) { return of_common_type(ScalarOp::maximum, {a, b}, ScalarOp::bit_or); }
Array minimum(const Array& a, const Array& b) { return of_common_type(ScalarOp::minimum, {a, b}, ScalarOp::bit_and); }
Array bitwise_and(const Array& a, const Array& b) { return of_common_type(ScalarOp::bit_and, {a, b}); }
Array bitwise_or(const Array& a, const Array& b) { return of_common_type(ScalarOp::bit_or, {a, b}); }
Array bitwise_xor(const Array& a, const Array& b) { return of_common_type(ScalarOp::bit_xor, {a, b}); }
Array bitwise_left_shift(const Array& a, const Array& b) { return of_common_type(ScalarOp::shift_left, {a, b}); }
Array bitwise_right_shift(const Array& a, const Array& b) { return of_common_type(ScalarOp::shift_right, {a, b}); }

Array equal(const Array& a, const Array& b) { return compared(ScalarOp::equal, a, b); }
Array not_equal(const Array& a, const Array& b) { return compared(ScalarOp::not_equal, a, b); }
Array less(const Array& a, const Array& b) { return compared(ScalarOp::less, a, b); }
Array less_equal(const Array& a, const Array& b) { return compared(ScalarOp::less_equal, a, b); }
Array greater(const Array& a, const Array& b) { return less(b, a); }
Array greater_equal(const Array& a, const Array& b) { return less_equal(b, a); }

Array logical_and(const Array& a, const Array& b) { return plain(ScalarOp::bit_and, {a, b}, DType::boolean); }
Array logical_or(const Array& a, const Array& b) { return plain(ScalarOp::bit_or, {a, b}, DType::boolean); }
Array logical_xor(const Array& a, const Array& b) { return plain(ScalarOp::bit_xor, {a, b}, DType::boolean); }
// clang-format on

Array logical_not(const Array& x) {
  return promoted({x}, [](const Values& v) { return logical_not(v[0]); });
}

Array bitwise_invert(const Array& x) {
  if (is_inexact(x.dtype())) fail<TypeError>("bitwise_invert: is not defined for {}", x.dtype());
  if (x.dtype() == DType::boolean) return logical_not(x);
  return promoted({x}, [](const Values& v) { return -v[0] - 1; });
}

Array abs(const Array& x) {
  return x.dtype() == DType::boolean ? copy(x) : plain(ScalarOp::abs, {x}, x.dtype());
}

Array real(const Array& x) {
  if (!is_complex(x.dtype()) && !Internals::of(x).is_weak) return x;
  return promoted({x}, [](const Values& v) { return real_part(v[0]); });
}

Array imag(const Array& x) {
  return promoted({x}, [](const Values& v) { return imaginary_part(v[0]); });
}

Array conj(const Array& x) {
  return promoted({x}, [](const Values& v) { return conjugate(v[0]); });
}

Array make_complex(const Array& real, const Array& imaginary) {
  return apply(
      {real, imaginary}, [](const Values& v) { return make_complex(v[0], v[1]); },
      real_type(at_least_float32(result_type({real, imaginary}))));
}

Array positive(const Array& x) {
  return copy(x);
}

Array sign(const Array& x) {
  if (!is_float(x.dtype())) return of_common_type(ScalarOp::sign, {x});
  return promoted({x}, [](const Values& v) { return where(is_nan(v[0]), NAN, sign(v[0])); });
}

Array signbit(const Array& x) {
  return apply(
      {x}, [](const Values& v) { return less(with_sign_of(1, v[0]), 0); }, inexact(x.dtype()));
}

Array square(const Array& x) {
  return plain(ScalarOp::multiply, {x, x}, numeric_type({x}));
}

Array reciprocal(const Array& x) {
  return apply_to_floats({x}, [](const Values& v) { return 1 / v[0]; });
}

Array isnan(const Array& x) {
  return promoted({x}, [](const Values& v) { return is_nan(v[0]); });
}

Array isinf(const Array& x) {
  if (is_complex(x.dtype())) return logical_or(isinf(real(x)), isinf(imag(x)));
  return apply(
      {x}, [](const Values& v) { return equal(abs(v[0]), INFINITY); }, inexact(x.dtype()));
}

Array isfinite(const Array& x) {
  if (is_complex(x.dtype())) return logical_and(isfinite(real(x)), isfinite(imag(x)));
  return apply(
      {x}, [](const Values& v) { return less(abs(v[0]), INFINITY); }, inexact(x.dtype()));
}

Array floor(const Array& x) {
  return rounded(x, [](const Values& v) { return floor(v[0]); });
}

Array ceil(const Array& x) {
  return rounded(x, [](const Values& v) { return -floor(-v[0]); });
}

Array trunc(const Array& x) {
  return rounded(x, [](const Values& v) { return with_sign_of(floor(abs(v[0])), v[0]); });
}

Array round(const Array& x, int decimals) {
  if (decimals == 0) return rounded(x, [](const Values& v) { return map(ScalarOp::round, v); });
  const double scale = std::pow(10.0, std::abs(decimals));
  if (is_inexact(x.dtype()))
    return decimals > 0 ? round(x * scale) / scale : round(x / scale) * scale;
  if (decimals > 0) return copy(x);
  const Array unit = static_cast<int64_t>(std::min(scale, 1e18));
  const Array wide = astype(x, x.dtype() == DType::uint64 ? x.dtype() : DType::int64);
  const Array units = floor_divide(wide, unit);
  return astype((units + (remainder(wide, unit) * 2 + (units & 1) > unit)) * unit, x.dtype());
}

Array floor_divide(const Array& a, const Array& b) {
  const DType dtype = numeric_type({a, b});
  if (is_16_bit_float(dtype)) return apply_to_floats({a, b}, floored_quotient);
  return is_float(dtype) ? apply_exactly({a, b}, floored_quotient)
                         : apply({a, b}, floored_quotient, dtype);
}

Array remainder(const Array& a, const Array& b) {
  const DType dtype = numeric_type({a, b});
  return is_float(dtype) ? apply_exactly({a, b}, floored_remainder)
                         : apply({a, b}, floored_remainder, dtype);
}

Array fmod(const Array& a, const Array& b) {
  return exact_if_float(ScalarOp::remainder, {a, b}, numeric_type({a, b}));
}

Array pow(const Array& a, const Array& b) {
  const DType dtype = numeric_type({a, b});
  const auto exponent = number_of(b);
  if (exponent && to_double(*exponent) == 2) return plain(ScalarOp::multiply, {a, a}, dtype);
  if (is_inexact(dtype)) return plain(ScalarOp::power, {a, b}, dtype);
  if (exponent && to_double(*exponent) < 0)
    fail("pow: integers have no negative powers; use a float");
  return apply({a, b}, integer_power, dtype);
}

Array logaddexp(const Array& a, const Array& b) {
  return apply_to_floats({a, b}, [](const Values& v) { return log_add_exp(v[0], v[1]); });
}

Array nextafter(const Array& a, const Array& b) {
  const DType dtype = inexact(result_type({a, b}));
  if (!is_16_bit_float(dtype)) return of_floats(ScalarOp::next_after, {a, b});
  return apply_to_floats({astype(a, dtype), astype(b, dtype)},
                         [&](const Values& v) { return next_16_bit_float(v, dtype); });
}

Array clip(const Array& x, const std::optional<Array>& min, const std::optional<Array>& max) {
  const auto binds = [&](const std::optional<Array>& bound, double side) {
    const auto number = bound ? number_of(*bound) : std::nullopt;
    const bool is_beyond = number && !is_float(bound->dtype()) && !fits(*number, x.dtype()) &&
                           side * to_double(*number) > 0;
    return bound && !is_beyond;
  };
  const Array raised = binds(min, -1) ? maximum(x, *min) : copy(x);
  return binds(max, 1) ? minimum(raised, *max) : raised;
}

Array where(const Array& condition, const Array& yes, const Array& no) {
  Operation operation({condition, yes, no});
  const Values choices = operation.values({yes, no}, result_type({yes, no}));
  return operation.result(
      where(operation.value(condition, DType::boolean), choices[0], choices[1]));
}

Array isclose(const Array& a, const Array& b, double rtol, double atol, bool equal_nan) {
  const auto formula = [&](const Values& v) {
    const Value gap = abs(v[0] - v[1]);
    const Value is_near =
        logical_and(less_equal(gap, atol + rtol * abs(v[1])), less(gap, INFINITY));
    const Value is_close = logical_or(is_near, equal(v[0], v[1]));
    return equal_nan ? logical_or(is_close, logical_and(is_nan(v[0]), is_nan(v[1]))) : is_close;
  };
  return is_16_bit_float(result_type({a, b})) ? apply({a, b}, formula, DType::float32)
                                              : apply_exactly({a, b}, formula);
}

}  // namespace ag
