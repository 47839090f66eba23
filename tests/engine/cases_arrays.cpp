// What NumPy-style arrays need beyond neural networks.
#include <algorithm>

#include "autodiff/branches.h"
#include "engine/cases.h"
#include "graph/call.h"
#include "graph/complex.h"
#include "ops/arrays.h"
#include "ops/cumulative.h"
#include "ops/fourier.h"
#include "ops/scattering.h"
#include "ops/sorting.h"

namespace anygpu::testing {
namespace {

using enum DType;
using enum Gradients;
using Scalar = ScalarOp;

template <ScalarOp... kOps>
Values mapped(const Values& x) {
  return {map(kOps, x)...};
}

constexpr auto kIntegerOperations =
    mapped<Scalar::quotient, Scalar::remainder, Scalar::bit_and, Scalar::bit_or, Scalar::bit_xor,
           Scalar::shift_left, Scalar::shift_right, Scalar::multiply, Scalar::less>;

template <bool kDescending>
Values sorted(const Values& x) {
  const auto [values, positions] = sort(x[0], 1, kDescending);
  return {values, positions};
}

Values transformed(const Values& x) {
  const Value z = fourier_transform(make_complex(x[0], x[1]), 1);
  return {real_part(z), imaginary_part(z)};
}

Values reversed_on_host(const Values& x) {
  Callee callee{"reverse", {{Callee::Role::update, x[0].type()}}};
  callee.on_host = [](const std::vector<std::span<std::byte>>& memory) {
    std::ranges::reverse(
        std::span(reinterpret_cast<float*>(memory[0].data()), memory[0].size() / 4));
  };
  return {call(callee, {x[0] * 2})[0] + x[0]};
}

Values doubled_until_large(const Values& x) {
  return while_loop([](const Values& c) { return less(total(c[0]), 100); },
                    [](const Values& c) { return Values{c[0] * 2}; }, x);
}

Values either_branch(const Values& x) {
  const auto pick = [&](double limit) {
    return cond(
        less(total(x[0]), limit), [&] { return Values{sin(x[0])}; },
        [&] { return Values{x[0] * x[0]}; })[0];
  };
  return {pick(0), pick(100)};
}

}  // namespace

Cases array_cases() {
  const InputSpec small = floats({5, 13}, -0.9, 0.9);
  const InputSpec large = floats({5, 13}, 1.5, 9);
  const InputSpec doubles = {{9, 21}, -1, 1, float64};
  // clang-format off
  return {
    {"logarithms", {large}, mapped<Scalar::expm1, Scalar::log1p, Scalar::log2, Scalar::log10, Scalar::acosh>},
    {"angles", {small}, mapped<Scalar::tan, Scalar::asin, Scalar::acos, Scalar::atan>},
    {"hyperbolas", {small}, mapped<Scalar::sinh, Scalar::cosh, Scalar::asinh, Scalar::atanh, Scalar::erf, Scalar::erfc>},
    {"pairs", {large, small}, mapped<Scalar::atan2, Scalar::hypot, Scalar::copysign>},
    {"float_remainder", {floats({65}, -9, 9), floats({65}, 1, 2)}, mapped<Scalar::remainder>},
    {"rounding", {exactly({-2.5, -1.5, -0.25, 0.5, 1.5, 2.75, 1e10})}, mapped<Scalar::floor, Scalar::round>, none},
    {"float_bits", {small, large},
     OUTPUTS(bitcast(x[0]), bitcast(bitcast(x[0]) + 1), bitcast(map(Scalar::next_after, x))), none},
    {"int8_operations", {integers({67}, -128, 127, int8), integers({67}, -2, 9, int8)}, kIntegerOperations, none},
    {"uint16_operations", {integers({67}, 0, 65535, uint16), integers({67}, 0, 18, uint16)}, kIntegerOperations, none},
    {"int64_operations", {integers({67}, -1e10, 1e10, int64), integers({67}, -2, 15, int64)}, kIntegerOperations, none},
    {"integer_power", {integers({67}, -9, 9), integers({67}, 0, 14)}, mapped<Scalar::power>, none},
    {"float64", {doubles, doubles},
     OUTPUTS(exp(x[0]) / 3, sum(x[0], {1}), matmul(x[0], matrix_transpose(x[1]))), exact, Precision::fp32, 1e-13},

    {"flip", {floats({3, 7, 8})}, OUTPUTS(flip(x[0], {1}), flip(x[0], {0, 2}))},
    {"cumulative_sum", {floats({3, 150})}, OUTPUTS(cumulative_sum(x[0], 1), cumulative_sum(x[0], 0))},
    {"sort_of_short_rows", {floats({3, 29})}, sorted<true>},
    {"sort_by_digits", {integers({2, 300}, -900, 900, int16)}, sorted<false>, none},
    {"scatter", {floats({3, 40}), integers({1, 50}, -2, 41), floats({3, 50})},
     OUTPUTS(scatter_along(x[0], x[1], x[2], 1, std::nullopt), scatter_along(x[0], x[1], x[2], 1, Reduction::sum))},
    {"fourier", {floats({2, 70}), floats({2, 70})}, transformed},
    {"call_on_host", {floats({11})}, reversed_on_host, none},
    {"while_loop", {floats({7}, 0.5, 1)}, doubled_until_large, none},
    {"cond", {floats({7}, 0.5, 1)}, either_branch},
  };
  // clang-format on
}

}  // namespace anygpu::testing
