#include "graph/complex.h"

#include <cmath>
#include <numbers>

#include "graph/operators.h"
#include "support/error.h"

namespace anygpu {
namespace {

// From here on, tanh is 1 in float64 too.
constexpr double kSaturatedTanh = 20;

bool is_real(const Value& z) {
  const Value imaginary = imaginary_part(z);
  const auto* fill = imaginary.as<op::Fill>();
  return fill != nullptr && fill->value == 0;
}

Value apply(ScalarOp op, const Value& x) {
  return map(op, {x});
}

Value atan2(const Value& y, const Value& x) {
  return map(ScalarOp::atan2, {y, x});
}

Value is_infinite(const Value& x) {
  return equal(abs(x), INFINITY);
}

// Replaces a result where its formula gives NaN and C defines a limit.
Value or_limit(const Value& result, const Value& applies, const Operand& limit) {
  return where(applies, stop_gradient(limit.beside(result)), result);
}

Value with_sign_of(const Operand& size, const Value& x) {
  return map(ScalarOp::copysign, size, x);
}

Value times_i(const Value& z) {
  return make_complex(-imaginary_part(z), real_part(z));
}

Value over_i(const Value& z) {
  return make_complex(imaginary_part(z), -real_part(z));
}

// Unlike a complex sum, it keeps the sign of an imaginary zero, which chooses the side of a cut.
Value plus(const Value& z, double real) {
  return make_complex(real_part(z) + real, imaginary_part(z));
}

Value scaled(const Value& z, const Operand& factor) {
  return by_parts(z, [&](const Value& part) { return part * factor; });
}

Value product(const Value& z, const Value& w) {
  if (is_real(w)) return scaled(z, real_part(w));
  if (is_real(z)) return scaled(w, real_part(z));
  const Value a = real_part(z);
  const Value b = imaginary_part(z);
  const Value real = a * real_part(w) - b * imaginary_part(w);
  return make_complex(real, a * imaginary_part(w) + b * real_part(w));
}

// The divisor is scaled first, so that its square cannot overflow.
Value quotient(const Value& z, const Value& w) {
  if (is_real(w)) return by_parts(z, [&](const Value& part) { return part / real_part(w); });
  const Value scale = stop_gradient(maximum(abs(real_part(w)), abs(imaginary_part(w))));
  const Value c = where(equal(scale, 0), 1, real_part(w) / scale);
  const Value d = where(equal(scale, 0), 0, imaginary_part(w) / scale);
  const Value size = c * c + d * d;
  return by_parts(product(z, make_complex(c, -d)),
                  [&](const Value& part) { return part / size / scale; });
}

// As in C, a zero stays one beside an infinity or a NaN. So exp(200 + 0i) is real in float32 too.
Value times_keeping_zeros(const Value& a, const Value& b) {
  const Value plain = a * b;
  return where(logical_and(is_nan(plain), logical_or(equal(a, 0), equal(b, 0))), 0, plain);
}

// a cos y + i b sin y, for functions a and b of x. The limit at an infinite x needs no angle.
Value rotated(const Value& a, const Value& b, const Value& x, const Value& y) {
  const Value cosine = cos(y);
  const Value is_unbounded =
      logical_and(logical_and(is_infinite(x), is_infinite(a)), is_nan(cosine));
  const Value real = where(is_unbounded, a, times_keeping_zeros(a, cosine));
  return make_complex(real, times_keeping_zeros(b, sin(y)));
}

// A size that has only underflowed to 0 does not make up for an unknown angle.
Value exponential(const Value& x, const Value& y) {
  const Value size = exp(x);
  const Value is_unknown = logical_and(is_nan(cos(y)), logical_not(is_infinite(x)));
  return by_parts(rotated(size, size, x, y),
                  [&](const Value& part) { return or_limit(part, is_unknown, NAN); });
}

// Near 0, exp(z) - 1 would cancel.
Value exponential_minus_one(const Value& z) {
  const Value plain = plus(exp(z), -1);
  const Value is_small = less(abs(z), 1);
  const Value y = where(is_small, imaginary_part(z), 0);
  const Value sine = sin(0.5 * y);
  const Value real =
      apply(ScalarOp::expm1, where(is_small, real_part(z), 0)) * cos(y) - 2 * sine * sine;
  // The standard asks for +0 at either zero. The difference keeps the gradient.
  const Value positive = where(equal(real, 0), real - stop_gradient(real), real);
  return make_complex(where(is_small, positive, real_part(plain)), imaginary_part(plain));
}

Value logarithm_of_one_plus(const Value& z) {
  const Value is_small = less(abs(z), 0.5);
  const Value x = where(is_small, real_part(z), 0);
  const Value y = where(is_small, imaginary_part(z), 0);
  const Value plain = log(plus(z, 1));
  return make_complex(where(is_small, 0.5 * log1p(x * (2 + x) + y * y), real_part(plain)),
                      imaginary_part(plain));
}

// The larger part comes first, because nothing cancels in it.
Value square_root(const Value& x, const Value& y) {
  const Value is_left = less(x, 0);
  const Value larger = sqrt(0.5 * where(is_left, -x, x) + 0.5 * map(ScalarOp::hypot, {x, y}));
  const Value smaller = 0.5 * y / where(equal(larger, 0), 1, larger);
  const Value side = stop_gradient(with_sign_of(1, y));
  const Value real = or_limit(where(is_left, smaller * side, larger), is_infinite(y), INFINITY);
  return make_complex(real, or_limit(where(is_left, larger * side, smaller), is_infinite(y), y));
}

// This and the inverse sine and cosines follow Kahan, "Branch cuts for complex elementary
// functions".
Value hyperbolic_tangent(const Value& x, const Value& y) {
  const Value limited = minimum(maximum(x, -kSaturatedTanh), kSaturatedTanh);
  const Value t = apply(ScalarOp::tan, y);
  const Value s = apply(ScalarOp::sinh, limited);
  const Value weighted = (1 + t * t) * s;
  const Value divisor = 1 + weighted * s;
  const Value is_flat = logical_or(is_infinite(x), logical_and(equal(x, 0), is_nan(t)));
  const Value real = where(is_flat, sign(x), weighted * apply(ScalarOp::cosh, limited) / divisor);
  return make_complex(real, where(is_infinite(x), 0, times_keeping_zeros(t, 1 / divisor)));
}

Value inverse_sine_or_cosine(ScalarOp op, const Value& z) {
  const Value below = sqrt(op == ScalarOp::acosh ? plus(z, -1) : plus(-z, 1));
  const Value above = sqrt(plus(z, 1));
  const Value cross = product(conjugate(below), above);
  const Value size =
      apply(ScalarOp::asinh, op == ScalarOp::acosh ? real_part(cross) : imaginary_part(cross));
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  const Value is_far = logical_or(is_infinite(x), is_infinite(y));
  // On the imaginary axis the angle is known, even if y is NaN.
  const Value is_on_axis = logical_and(equal(x, 0), is_nan(y));
  const Value has_limit = logical_or(is_far, is_on_axis);
  const Value height = where(is_on_axis, 1, y);
  if (op == ScalarOp::acosh) {
    const Value angle = 2 * atan2(imaginary_part(below), real_part(above));
    const Value real = or_limit(size, is_far, INFINITY);
    return make_complex(real, or_limit(angle, has_limit, atan2(height, x)));
  }
  const Value imaginary = or_limit(size, is_far, with_sign_of(INFINITY, y));
  if (op == ScalarOp::asin) {
    const Value angle = atan2(x, real_part(product(below, above)));
    return make_complex(or_limit(angle, has_limit, atan2(x, abs(height))), imaginary);
  }
  const Value angle = 2 * atan2(real_part(below), real_part(above));
  const Value real = or_limit(angle, has_limit, atan2(abs(height), x));
  return make_complex(real, -imaginary);
}

Value inverse_hyperbolic_tangent(const Value& z) {
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  const Value ahead = log1p(z);
  const Value plain = scaled(ahead - log1p(-z), 0.5);
  const Value vanishes =
      logical_or(logical_or(is_infinite(x), is_infinite(y)), logical_and(equal(x, 0), is_nan(y)));
  const Value real = or_limit(real_part(plain), vanishes, with_sign_of(0, x));
  return make_complex(
      real, or_limit(imaginary_part(plain), is_infinite(y), with_sign_of(std::numbers::pi / 2, y)));
}

Value direction_of(const Value& z) {
  const Value is_zero = equal(z, 0);
  const Value size = abs(where(is_zero, 1, z));
  return where(is_zero, 0, z / cast(size, z.dtype()));
}

Value power(const Value& base, const Value& exponent) {
  const Value is_zero = equal(base, 0);
  const Value regular = exp(exponent * log(where(is_zero, 1, base)));
  return where(logical_and(is_zero, not_equal(exponent, 0)), 0, regular);
}

Value unary(ScalarOp op, const Value& z) {
  using enum ScalarOp;
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  const auto turned = [&](ScalarOp first, ScalarOp second) {
    const Value a = apply(first, x);
    return rotated(a, apply(second, x), x, y);
  };
  // clang-format off
  switch (op) {
    case negate: case round: return by_parts(z, [&](const Value& part) { return apply(op, part); });
    case abs: return map(hypot, {x, y});
    case sign: return direction_of(z);
    case exp: return exponential(x, y);
    case expm1: return exponential_minus_one(z);
    case log: return make_complex(apply(log, apply(abs, z)), anygpu::atan2(y, x));
    case log1p: return logarithm_of_one_plus(z);
    case log2: return scaled(apply(log, z), std::numbers::log2e);
    case log10: return scaled(apply(log, z), std::numbers::log10e);
    case sqrt: return square_root(x, y);
    case rsqrt: return 1 / square_root(x, y);
    case sigmoid: return 1 / plus(apply(exp, -z), 1);
    case sinh: return turned(sinh, cosh);
    case cosh: return turned(cosh, sinh);
    case tanh: return hyperbolic_tangent(x, y);
    case sin: return over_i(apply(sinh, times_i(z)));
    case cos: return apply(cosh, times_i(z));
    case tan: return over_i(apply(tanh, times_i(z)));
    case asin: case acos: case acosh: return inverse_sine_or_cosine(op, z);
    case asinh: return times_i(apply(asin, over_i(z)));
    case atanh: return inverse_hyperbolic_tangent(z);
    case atan: return over_i(apply(atanh, times_i(z)));
    default: return {};
  }
  // clang-format on
}

Value binary(ScalarOp op, const Value& z, const Value& w) {
  if (op == ScalarOp::multiply) return product(z, w);
  if (op == ScalarOp::divide) return quotient(z, w);
  if (op == ScalarOp::power) return power(z, w);
  const bool is_sum = op == ScalarOp::add || op == ScalarOp::subtract;
  if (!is_sum && op != ScalarOp::equal && op != ScalarOp::not_equal) return {};
  const Value real = map(op, {real_part(z), real_part(w)});
  const Value imaginary = map(op, {imaginary_part(z), imaginary_part(w)});
  if (is_sum) return make_complex(real, imaginary);
  return op == ScalarOp::equal ? logical_and(real, imaginary) : logical_or(real, imaginary);
}

Value selected(const Value& condition, const Value& yes, const Value& no) {
  const Value real = where(condition, real_part(yes), real_part(no));
  return make_complex(real, where(condition, imaginary_part(yes), imaginary_part(no)));
}

}  // namespace

Value make_complex(const Value& real, const Value& imaginary) {
  const DType dtype = complex_type(real.dtype());
  if (real.dtype() != real_type(dtype) || imaginary.dtype() != real.dtype()) {
    fail("complex: the parts are both float32 or both float64, not {} and {}", real.dtype(),
         imaginary.dtype());
  }
  const Shape shape = common_shape("complex", real.shape(), imaginary.shape());
  return {
      op::Complex{}, {broadcast_to(real, shape), broadcast_to(imaginary, shape)}, {shape, dtype}};
}

Value real_part(const Value& z) {
  if (!is_complex(z.dtype())) return z;
  if (z.is<op::Complex>()) return z.input(0);
  return {op::RealPart{}, {z}, {z.shape(), real_type(z.dtype())}};
}

Value imaginary_part(const Value& z) {
  if (!is_complex(z.dtype())) return zeros_like(z);
  if (z.is<op::Complex>()) return z.input(1);
  return {op::ImaginaryPart{}, {z}, {z.shape(), real_type(z.dtype())}};
}

Value conjugate(const Value& z) {
  if (!is_complex(z.dtype())) return z;
  const Value real = real_part(z);
  return make_complex(real, -imaginary_part(z));
}

Value as_pairs(const Value& z) {
  if (!is_complex(z.dtype())) return z;
  const Shape column = concatenated(z.shape(), {1});
  return concat({reshape(real_part(z), column), reshape(imaginary_part(z), column)}, -1);
}

Value from_pairs(const Value& pairs) {
  const Shape shape(pairs.shape().begin(), pairs.shape().end() - 1);
  const auto part = [&](int64_t index) {
    const Shape starts = concatenated(Shape(shape.size(), 0), {index});
    return reshape(slice(pairs, starts, Shape(pairs.rank(), 1), concatenated(shape, {1})), shape);
  };
  const Value real = part(0);
  return make_complex(real, part(1));
}

Values with_pairs(const Values& values) {
  return map_to_vector(values, as_pairs);
}

Values without_pairs(Values values, const Values& originals) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_complex(originals[i].dtype())) values[i] = from_pairs(values[i]);
  }
  return values;
}

Value complex_map(ScalarOp op, const Values& arguments) {
  const Value result = op == ScalarOp::select  ? selected(arguments[0], arguments[1], arguments[2])
                       : arguments.size() == 1 ? unary(op, arguments[0])
                                               : binary(op, arguments[0], arguments[1]);
  if (!result) {
    fail("{}: is not defined for {}. Take real(), imag() or abs() first", row_of(op).name,
         arguments.back().dtype());
  }
  return result;
}

}  // namespace anygpu
