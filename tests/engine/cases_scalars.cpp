#include <limits>

#include "engine/cases.h"
#include "graph/operators.h"

namespace anygpu::testing {
namespace {

using enum DType;
using enum Gradients;

Values comparisons(const Values& x) {
  return {less(x[0], x[1]), less_equal(x[0], x[1]), equal(x[0], x[1]), not_equal(x[0], x[1])};
}

Values integer_arithmetic(const Values& x) {
  return {-x[0],
          abs(x[0]),
          sign(x[0]),
          x[0] + x[1],
          x[0] - x[1],
          x[0] * x[1],
          maximum(x[0], x[1]),
          minimum(x[0], x[1]),
          less(x[0] + x[1], x[0])};
}

Values casts(const Values& x) {
  Values results;
  for (const DType dtype : {boolean, uint8, int32, uint32, float32}) {
    results.push_back(cast(x[0], dtype));
  }
  return results;
}

// The compiler computes these on the host, from the table of scalar operations.
Values on_constants(const Values& /*inputs*/) {
  const Value a = full({3}, 0.75);
  const Value b = full({3}, -2);
  const Value big = full({3}, 4000000007, uint32);
  return {concat({-a,
                  abs(b),
                  sign(b),
                  exp(a),
                  log(a),
                  sqrt(a),
                  rsqrt(a),
                  sin(a),
                  cos(a),
                  tanh(a),
                  sigmoid(b),
                  relu(b),
                  a + b,
                  a - b,
                  a * b,
                  a / b,
                  pow(a, b),
                  maximum(a, b),
                  minimum(a, b),
                  where(logical_and(less(b, a), less_equal(a, a)), a, b),
                  where(equal(a, b), a, b),
                  where(not_equal(a, b), a, b)},
                 0),
          concat({big + big, big * big, -big, map(ScalarOp::shift_right, big, 7),
                  map(ScalarOp::philox, {big, big + 1, big + 2}), cast(cast(b, int32), uint32)},
                 0)};
}

Values long_chain(const Values& x) {
  Value y = x[0];
  for (int i = 0; i < 60; ++i) y = sin(y) * 0.9 + x[0] * 0.1;
  return {y};
}

Values sum_of_all(const Values& x) {
  Value sum = x[0];
  for (size_t i = 1; i < x.size(); ++i) sum = sum + x[i];
  return {sum};
}

}  // namespace

Cases scalar_cases() {
  const InputSpec any = floats({5, 13}, -3, 3);
  const InputSpec positive = floats({5, 13}, 0.25, 3);
  const InputSpec bytes = integers({5, 13}, 0, 255, uint8);
  const InputSpec flags = integers({5, 13}, 0, 1, boolean);
  const InputSpec ints = integers({5, 13}, -9, 9);
  const InputSpec extremes = exactly({-kInfinity, -200, -1, 0, 1, 200, kInfinity, kNan, 1});
  const InputSpec others = exactly({0, kNan, -1, -kInfinity, 2, 200, kInfinity, 3, 0});
  // clang-format off
  return {
    {"signs", {any}, OUTPUTS(-x[0], abs(x[0]), sign(x[0]), relu(x[0]))},
    {"exp_log", {any, positive}, OUTPUTS(exp(x[0]), log(x[1]))},
    {"roots", {positive}, OUTPUTS(sqrt(x[0]), rsqrt(x[0]))},
    {"sin_cos", {any}, OUTPUTS(sin(x[0]), cos(x[0]))},
    {"tanh_sigmoid", {any}, OUTPUTS(tanh(x[0]), sigmoid(x[0]))},
    {"arithmetic", {any, positive}, OUTPUTS(x[0] + x[1], x[0] - x[1], x[0] * x[1], x[0] / x[1])},
    {"power", {positive, any}, OUTPUTS(pow(x[0], x[1]))},
    {"constant_powers", {positive, any},
     OUTPUTS(pow(x[0], -0.75), pow(x[0], 0.5), pow(x[0], -1), pow(x[1], 0), pow(x[1], 1),
             pow(x[1], 2), pow(x[1], 3))},
    {"maximum_minimum", {any, any}, OUTPUTS(maximum(x[0], x[1]), minimum(x[0], x[1]))},
    {"select", {flags, flags, any, any}, OUTPUTS(where(logical_and(x[0], x[1]), x[2], x[3]))},
    {"neutral_numbers", {any},
     OUTPUTS(x[0] + 0, 0 - x[0], x[0] * 1, x[0] * 0, x[0] / 1, 1 / exp(x[0]), x[0] / 3, - -x[0],
             x[0] - -2.5, x[0] * 1e-3F)},
    {"vectors_of_floats", {floats({66, 520}), floats({520}), floats({66, 1})},
     OUTPUTS(relu(x[0] * x[1] + x[2]))},
    {"vectors_of_bytes", {integers({66, 520}, 0, 255, uint8), floats({520})},
     OUTPUTS(cast(x[0], float32) * x[1], less(x[0], 100), x[0] + 1), none},
    {"many_ragged_elements", {floats({70001})}, OUTPUTS(x[0] * x[0]), none},
    {"rank_zero", {floats({}), floats({})}, OUTPUTS(x[0] * x[1])},
    {"long_chain", {any}, long_chain},
    {"many_arguments", std::vector(70, floats({7})), sum_of_all, none},

    {"extreme_arguments", {extremes},
     OUTPUTS(tanh(x[0]), sigmoid(x[0]), relu(x[0]), sign(x[0]), log(x[0]), sqrt(x[0])), none},
    {"nan_passes_through", {extremes, others},
     OUTPUTS(maximum(x[0], x[1]), minimum(x[0], x[1]), x[0] * 0, x[0] - x[0]), none},
    {"extreme_constants", {others},
     OUTPUTS(maximum(x[0], -kInfinity), minimum(x[0], kInfinity), x[0] + kNan, x[0] * 3e30), none},
    {"float_comparisons", {extremes, others}, comparisons, none},
    {"int32_comparisons", {ints, ints}, comparisons, none},
    {"uint32_comparisons", {words({67}), words({67})}, comparisons, none},
    {"int32_arithmetic", {ints, ints}, integer_arithmetic, none},
    {"uint32_arithmetic", {words({67}), words({67})}, integer_arithmetic, none},
    {"uint8_arithmetic", {bytes, bytes}, integer_arithmetic, none},
    {"integer_limits", {ints, words({3})},
     OUTPUTS(maximum(x[0], INT32_MIN), minimum(x[0], INT32_MAX), x[1] + UINT32_MAX), none},
    {"bits", {words({67}), integers({67}, 0, 40, uint32), words({})},
     OUTPUTS(map(ScalarOp::shift_right, x[0], x[1]), map(ScalarOp::philox, x)), none},
    {"casts_of_floats", {exactly({0, 0.25, 1, 1.75, 254.5})}, casts, none},
    {"casts_toward_zero", {any}, OUTPUTS(cast(cast(x[0], int32), float32)), none},
    {"casts_of_int32", {integers({67}, -600, 600)}, casts, none},
    {"casts_of_uint32", {words({67})}, casts, none},
    {"casts_of_bytes", {bytes}, casts, none},
    {"casts_of_bools", {flags}, casts, none},
    {"constants", {}, on_constants, none},

    {"stop_gradient", {any}, OUTPUTS(x[0] * stop_gradient(x[0])), on_device},
    {"custom_gradient", {any},
     OUTPUTS(with_gradient(x[0] * x[0], x, [](const Value& gradient, const Values& inputs) {
       return Values{2 * gradient * inputs[1]};
     }))},
  };
  // clang-format on
}

}  // namespace anygpu::testing
