#include "graph/scalar_ops.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/operators.h"
#include "graph/philox.h"

namespace anygpu {
namespace {

using X = const ScalarArguments&;
using D = const ChainRule&;
using enum Signature;

constexpr bool kCheap = false;
constexpr bool kCostly = true;

double truth(bool value) {
  return value ? 1 : 0;
}

int64_t as_integer(double value) {
  return static_cast<int64_t>(value);
}

Value square(const Value& x) {
  return x * x;
}

Value erf_derivative(const Value& x) {
  return 2 * std::numbers::inv_sqrtpi * exp(-square(x));
}

Value atan2_derivative(D d) {
  const Value radius = map(ScalarOp::hypot, d.arguments);
  return d.gradient * (d.wanted == 0 ? d.arguments[1] : -d.arguments[0]) / radius / radius;
}

Value remainder_derivative(D d) {
  if (d.wanted == 0) return d.gradient;
  return d.gradient * map(ScalarOp::round, {(d.result - d.arguments[0]) / d.arguments[1]});
}

// A tie goes to the first argument.
Value extremum_derivative(D d, const Value& second_wins) {
  return d.wanted == 1 ? where(second_wins, d.gradient, 0) : where(second_wins, 0, d.gradient);
}

Value power_derivative(D d) {
  const Value& base = d.arguments[0];
  const Value& exponent = d.arguments[1];
  if (d.wanted == 0) {
    return d.gradient * where(equal(exponent, 0), 0, exponent * pow(base, exponent - 1));
  }
  return d.gradient * d.result * log(where(equal(base, 0), 1, base));
}

// clang-format off
constexpr std::array<ScalarOpRow, 55> kRows = {{
  {ScalarOp::cast, "cast", 1, conversion, kCheap,
   [](X x) { return x[0]; },
   [](D d) { return cast(d.gradient, d.arguments[0].dtype()); }},
  {ScalarOp::bitcast, "bitcast", 1, conversion, kCheap, nullptr, nullptr},
  {ScalarOp::negate, "negate", 1, numbers, kCheap,
   [](X x) { return -x[0]; },
   [](D d) { return -d.gradient; }},
  {ScalarOp::abs, "abs", 1, numbers, kCheap,
   [](X x) { return std::fabs(x[0]); },
   [](D d) { return d.gradient * sign(d.arguments[0]); }},
  {ScalarOp::sign, "sign", 1, numbers, kCheap,
   [](X x) { return truth(x[0] > 0) - truth(x[0] < 0); }, nullptr},
  {ScalarOp::exp, "exp", 1, floats, kCostly,
   [](X x) { return std::exp(x[0]); },
   [](D d) { return d.gradient * d.result; }},
  {ScalarOp::log, "log", 1, floats, kCostly,
   [](X x) { return std::log(x[0]); },
   [](D d) { return d.gradient / d.arguments[0]; }},
  {ScalarOp::sqrt, "sqrt", 1, floats, kCostly,
   [](X x) { return std::sqrt(x[0]); },
   [](D d) { return d.gradient * 0.5 / d.result; }},
  {ScalarOp::rsqrt, "rsqrt", 1, floats, kCostly,
   [](X x) { return 1 / std::sqrt(x[0]); },
   [](D d) { return d.gradient * -0.5 * d.result / d.arguments[0]; }},
  {ScalarOp::sin, "sin", 1, floats, kCostly,
   [](X x) { return std::sin(x[0]); },
   [](D d) { return d.gradient * cos(d.arguments[0]); }},
  {ScalarOp::cos, "cos", 1, floats, kCostly,
   [](X x) { return std::cos(x[0]); },
   [](D d) { return -d.gradient * sin(d.arguments[0]); }},
  {ScalarOp::tanh, "tanh", 1, floats, kCostly,
   [](X x) { return std::tanh(x[0]); },
   [](D d) { return d.gradient * (1 - d.result * d.result); }},
  {ScalarOp::sigmoid, "sigmoid", 1, floats, kCostly,
   [](X x) { return 1 / (1 + std::exp(-x[0])); },
   [](D d) { return d.gradient * d.result * (1 - d.result); }},
  // The derivative reads the result, so that the argument need not be kept.
  {ScalarOp::relu, "relu", 1, floats, kCheap,
   [](X x) { return x[0] < 0 ? 0 : x[0]; },
   [](D d) { return where(less(0, d.result), d.gradient, 0); }},
  {ScalarOp::add, "add", 2, numbers, kCheap,
   [](X x) { return x[0] + x[1]; },
   [](D d) { return d.gradient; }},
  {ScalarOp::subtract, "subtract", 2, numbers, kCheap,
   [](X x) { return x[0] - x[1]; },
   [](D d) { return d.wanted == 0 ? d.gradient : -d.gradient; }},
  {ScalarOp::multiply, "multiply", 2, numbers, kCheap,
   [](X x) { return x[0] * x[1]; },
   [](D d) { return d.gradient * d.arguments[1 - d.wanted]; }},
  {ScalarOp::divide, "divide", 2, floats, kCostly,
   [](X x) { return x[0] / x[1]; },
   [](D d) { return (d.wanted == 0 ? d.gradient : -d.gradient * d.result) / d.arguments[1]; }},
  // An integer exponent counts as unsigned.
  {ScalarOp::power, "power", 2, numbers, kCostly,
   [](X x) { return std::pow(x[0], x[1]); },
   power_derivative},
  // Unlike fmax and fmin these pass a NaN on, so that a diverged run shows.
  {ScalarOp::maximum, "maximum", 2, numbers, kCheap,
   [](X x) { return x[0] > x[1] || std::isnan(x[0]) ? x[0] : x[1]; },
   [](D d) { return extremum_derivative(d, less(d.arguments[0], d.arguments[1])); }},
  {ScalarOp::minimum, "minimum", 2, numbers, kCheap,
   [](X x) { return x[0] < x[1] || std::isnan(x[0]) ? x[0] : x[1]; },
   [](D d) { return extremum_derivative(d, less(d.arguments[1], d.arguments[0])); }},
  {ScalarOp::less, "less", 2, comparison, kCheap,
   [](X x) { return truth(x[0] < x[1]); }, nullptr},
  {ScalarOp::less_equal, "less_equal", 2, comparison, kCheap,
   [](X x) { return truth(x[0] <= x[1]); }, nullptr},
  {ScalarOp::equal, "equal", 2, comparison, kCheap,
   [](X x) { return truth(x[0] == x[1]); }, nullptr},
  {ScalarOp::not_equal, "not_equal", 2, comparison, kCheap,
   [](X x) { return truth(x[0] != x[1]); }, nullptr},
  {ScalarOp::floor, "floor", 1, floats, kCheap,
   [](X x) { return std::floor(x[0]); }, nullptr},
  {ScalarOp::round, "round", 1, floats, kCheap,
   [](X x) { return std::nearbyint(x[0]); }, nullptr},
  {ScalarOp::expm1, "expm1", 1, floats, kCostly,
   [](X x) { return std::expm1(x[0]); },
   [](D d) { return d.gradient * exp(d.arguments[0]); }},
  {ScalarOp::log1p, "log1p", 1, floats, kCostly,
   [](X x) { return std::log1p(x[0]); },
   [](D d) { return d.gradient / (1 + d.arguments[0]); }},
  {ScalarOp::log2, "log2", 1, floats, kCostly,
   [](X x) { return std::log2(x[0]); },
   [](D d) { return d.gradient * std::numbers::log2e / d.arguments[0]; }},
  {ScalarOp::log10, "log10", 1, floats, kCostly,
   [](X x) { return std::log10(x[0]); },
   [](D d) { return d.gradient * std::numbers::log10e / d.arguments[0]; }},
  {ScalarOp::tan, "tan", 1, floats, kCostly,
   [](X x) { return std::tan(x[0]); },
   [](D d) { return d.gradient * (1 + square(d.result)); }},
  {ScalarOp::asin, "asin", 1, floats, kCostly,
   [](X x) { return std::asin(x[0]); },
   [](D d) { return d.gradient * rsqrt(1 - square(d.arguments[0])); }},
  {ScalarOp::acos, "acos", 1, floats, kCostly,
   [](X x) { return std::acos(x[0]); },
   [](D d) { return -d.gradient * rsqrt(1 - square(d.arguments[0])); }},
  {ScalarOp::atan, "atan", 1, floats, kCostly,
   [](X x) { return std::atan(x[0]); },
   [](D d) { return d.gradient / (1 + square(d.arguments[0])); }},
  {ScalarOp::sinh, "sinh", 1, floats, kCostly,
   [](X x) { return std::sinh(x[0]); },
   [](D d) { return d.gradient * map(ScalarOp::cosh, d.arguments); }},
  {ScalarOp::cosh, "cosh", 1, floats, kCostly,
   [](X x) { return std::cosh(x[0]); },
   [](D d) { return d.gradient * map(ScalarOp::sinh, d.arguments); }},
  {ScalarOp::asinh, "asinh", 1, floats, kCostly,
   [](X x) { return std::asinh(x[0]); },
   [](D d) { return d.gradient / map(ScalarOp::cosh, {d.result}); }},
  {ScalarOp::acosh, "acosh", 1, floats, kCostly,
   [](X x) { return std::acosh(x[0]); },
   [](D d) { return d.gradient / map(ScalarOp::sinh, {d.result}); }},
  {ScalarOp::atanh, "atanh", 1, floats, kCostly,
   [](X x) { return std::atanh(x[0]); },
   [](D d) { return d.gradient / (1 - square(d.arguments[0])); }},
  {ScalarOp::erf, "erf", 1, floats, kCostly,
   [](X x) { return std::erf(x[0]); },
   [](D d) { return d.gradient * erf_derivative(d.arguments[0]); }},
  {ScalarOp::erfc, "erfc", 1, floats, kCostly,
   [](X x) { return std::erfc(x[0]); },
   [](D d) { return -d.gradient * erf_derivative(d.arguments[0]); }},
  {ScalarOp::atan2, "atan2", 2, floats, kCostly,
   [](X x) { return std::atan2(x[0], x[1]); },
   atan2_derivative},
  {ScalarOp::hypot, "hypot", 2, floats, kCostly,
   [](X x) { return std::hypot(x[0], x[1]); },
   [](D d) { return d.gradient * d.arguments[d.wanted] / where(equal(d.result, 0), 1, d.result); }},
  {ScalarOp::copysign, "copysign", 2, floats, kCheap,
   [](X x) { return std::copysign(x[0], x[1]); },
   [](D d) { return d.wanted == 0 ? d.gradient * sign(d.arguments[0]) * sign(d.result) : Value(); }},
  // In float32 for the 16-bit floats too.
  {ScalarOp::next_after, "next_after", 2, floats, kCostly,
   nullptr,
   [](D d) { return d.wanted == 0 ? d.gradient : Value(); }},
  // Both round toward zero. An integer divisor of 0 gives 0.
  {ScalarOp::quotient, "quotient", 2, integers, kCostly,
   [](X x) { return std::trunc(x[0] / x[1]); }, nullptr},
  {ScalarOp::remainder, "remainder", 2, numbers, kCostly,
   [](X x) { return std::fmod(x[0], x[1]); },
   remainder_derivative},
  {ScalarOp::bit_and, "bit_and", 2, logic, kCheap,
   [](X x) { return static_cast<double>(as_integer(x[0]) & as_integer(x[1])); }, nullptr},
  {ScalarOp::bit_or, "bit_or", 2, logic, kCheap,
   [](X x) { return static_cast<double>(as_integer(x[0]) | as_integer(x[1])); }, nullptr},
  {ScalarOp::bit_xor, "bit_xor", 2, logic, kCheap,
   [](X x) { return static_cast<double>(as_integer(x[0]) ^ as_integer(x[1])); }, nullptr},
  // A distance that is negative or too long shifts all bits out.
  {ScalarOp::shift_left, "shift_left", 2, integers, kCheap, nullptr, nullptr},
  {ScalarOp::shift_right, "shift_right", 2, integers, kCheap, nullptr, nullptr},
  {ScalarOp::select, "select", 3, selection, kCheap,
   [](X x) { return x[0] != 0 ? x[1] : x[2]; },
   [](D d) { return d.wanted == 1 ? where(d.arguments[0], d.gradient, 0)
                                  : where(d.arguments[0], 0, d.gradient); }},
  {ScalarOp::philox, "philox", 3, words, kCostly,
   [](X x) -> double { return philox(static_cast<uint32_t>(x[0]), static_cast<uint32_t>(x[1]),
                                     static_cast<uint32_t>(x[2])); }, nullptr},
}};
// clang-format on

static_assert(std::all_of(kRows.begin(), kRows.end(), [](const ScalarOpRow& row) {
  return &row == &kRows[static_cast<size_t>(row.op)];
}));

}  // namespace

const ScalarOpRow& row_of(ScalarOp op) {
  return kRows[static_cast<size_t>(op)];
}

}  // namespace anygpu
