#include "graph/scalar_ops.h"

#include <algorithm>
#include <cmath>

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

// A tie goes to the first argument.
Value winner_takes_gradient(D d, const Value& second_wins) {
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
constexpr std::array<ScalarOpRow, 28> kRows = {{
  {ScalarOp::cast, "cast", 1, conversion, kCheap, "{0}", "",
   [](X x) { return x[0]; },
   [](D d) { return cast(d.gradient, d.arguments[0].dtype()); }},
  {ScalarOp::negate, "negate", 1, numbers, kCheap, "-({0})", "",
   [](X x) { return -x[0]; },
   [](D d) { return -d.gradient; }},
  {ScalarOp::abs, "abs", 1, numbers, kCheap, "fabs({0})", "abs({0})",
   [](X x) { return std::fabs(x[0]); },
   [](D d) { return d.gradient * sign(d.arguments[0]); }},
  {ScalarOp::sign, "sign", 1, numbers, kCheap, "({0} > 0) - ({0} < 0)", "",
   [](X x) { return truth(x[0] > 0) - truth(x[0] < 0); },
   nullptr},
  {ScalarOp::exp, "exp", 1, floats, kCostly, "exp({0})", "",
   [](X x) { return std::exp(x[0]); },
   [](D d) { return d.gradient * d.result; }},
  {ScalarOp::log, "log", 1, floats, kCostly, "log({0})", "",
   [](X x) { return std::log(x[0]); },
   [](D d) { return d.gradient / d.arguments[0]; }},
  {ScalarOp::sqrt, "sqrt", 1, floats, kCostly, "sqrt({0})", "",
   [](X x) { return std::sqrt(x[0]); },
   [](D d) { return d.gradient * 0.5 / d.result; }},
  {ScalarOp::rsqrt, "rsqrt", 1, floats, kCostly, "rsqrt({0})", "",
   [](X x) { return 1 / std::sqrt(x[0]); },
   [](D d) { return d.gradient * -0.5 * d.result / d.arguments[0]; }},
  {ScalarOp::sin, "sin", 1, floats, kCostly, "sin({0})", "",
   [](X x) { return std::sin(x[0]); },
   [](D d) { return d.gradient * cos(d.arguments[0]); }},
  {ScalarOp::cos, "cos", 1, floats, kCostly, "cos({0})", "",
   [](X x) { return std::cos(x[0]); },
   [](D d) { return -d.gradient * sin(d.arguments[0]); }},
  // Some drivers overflow to NaN inside tanh. Beyond 10 it is 1 in float32.
  {ScalarOp::tanh, "tanh", 1, floats, kCostly, "fabs({0}) > 10.0f ? sign({0}) : tanh({0})", "",
   [](X x) { return std::tanh(x[0]); },
   [](D d) { return d.gradient * (1 - d.result * d.result); }},
  {ScalarOp::sigmoid, "sigmoid", 1, floats, kCostly, "1.0f / (1.0f + exp(-({0})))", "",
   [](X x) { return 1 / (1 + std::exp(-x[0])); },
   [](D d) { return d.gradient * d.result * (1 - d.result); }},
  // The derivative reads the result, so that the argument need not be kept.
  {ScalarOp::relu, "relu", 1, floats, kCheap, "{0} < 0.0f ? 0.0f : {0}", "",
   [](X x) { return x[0] < 0 ? 0 : x[0]; },
   [](D d) { return where(less(0, d.result), d.gradient, 0); }},
  {ScalarOp::add, "add", 2, numbers, kCheap, "{0} + {1}", "",
   [](X x) { return x[0] + x[1]; },
   [](D d) { return d.gradient; }},
  {ScalarOp::subtract, "subtract", 2, numbers, kCheap, "{0} - {1}", "",
   [](X x) { return x[0] - x[1]; },
   [](D d) { return d.wanted == 0 ? d.gradient : -d.gradient; }},
  {ScalarOp::multiply, "multiply", 2, numbers, kCheap, "{0} * {1}", "",
   [](X x) { return x[0] * x[1]; },
   [](D d) { return d.gradient * d.arguments[1 - d.wanted]; }},
  {ScalarOp::divide, "divide", 2, floats, kCostly, "{0} / {1}", "",
   [](X x) { return x[0] / x[1]; },
   [](D d) { return (d.wanted == 0 ? d.gradient : -d.gradient * d.result) / d.arguments[1]; }},
  {ScalarOp::power, "power", 2, floats, kCostly, "pow({0}, {1})", "",
   [](X x) { return std::pow(x[0], x[1]); },
   power_derivative},
  // Unlike fmax and fmin these pass a NaN on, so that a diverged run shows.
  {ScalarOp::maximum, "maximum", 2, numbers, kCheap,
   "(({0} > {1}) | isnan({0})) ? {0} : {1}", "{0} > {1} ? {0} : {1}",
   [](X x) { return x[0] > x[1] || std::isnan(x[0]) ? x[0] : x[1]; },
   [](D d) { return winner_takes_gradient(d, less(d.arguments[0], d.arguments[1])); }},
  {ScalarOp::minimum, "minimum", 2, numbers, kCheap,
   "(({0} < {1}) | isnan({0})) ? {0} : {1}", "{0} < {1} ? {0} : {1}",
   [](X x) { return x[0] < x[1] || std::isnan(x[0]) ? x[0] : x[1]; },
   [](D d) { return winner_takes_gradient(d, less(d.arguments[1], d.arguments[0])); }},
  {ScalarOp::less, "less", 2, comparison, kCheap, "{0} < {1}", "",
   [](X x) { return truth(x[0] < x[1]); },
   nullptr},
  {ScalarOp::less_equal, "less_equal", 2, comparison, kCheap, "{0} <= {1}", "",
   [](X x) { return truth(x[0] <= x[1]); },
   nullptr},
  {ScalarOp::equal, "equal", 2, comparison, kCheap, "{0} == {1}", "",
   [](X x) { return truth(x[0] == x[1]); },
   nullptr},
  {ScalarOp::not_equal, "not_equal", 2, comparison, kCheap, "{0} != {1}", "",
   [](X x) { return truth(x[0] != x[1]); },
   nullptr},
  {ScalarOp::logical_and, "logical_and", 2, logic, kCheap, "{0} & {1}", "",
   [](X x) { return x[0] * x[1]; },
   nullptr},
  {ScalarOp::shift_right, "shift_right", 2, bits, kCheap, "{1} < 32u ? {0} >> {1} : 0u", "",
   [](X x) { return std::floor(x[0] / std::exp2(x[1])); },
   nullptr},
  {ScalarOp::select, "select", 3, selection, kCheap, "{0} ? {1} : {2}", "",
   [](X x) { return x[0] != 0 ? x[1] : x[2]; },
   [](D d) { return d.wanted == 1 ? where(d.arguments[0], d.gradient, 0)
                                  : where(d.arguments[0], 0, d.gradient); }},
  {ScalarOp::philox, "philox", 3, bits, kCostly, "philox({0}, {1}, {2})", "",
   [](X x) -> double { return philox(static_cast<uint32_t>(x[0]), static_cast<uint32_t>(x[1]),
                                     static_cast<uint32_t>(x[2])); },
   nullptr},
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
