// 16-bit floats as types of tensors, and programs that are compiled in each precision.
#include <cmath>

#include <fmt/core.h>

#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "engine/reference_scalars.h"
#include "ops/nn.h"

namespace anygpu::testing {
namespace {

using enum DType;
using enum Gradients;

constexpr double kExact = 0;

// Each number of the type, or some, with the floats at and beside the tie above it.
Array around_ties(DType dtype, int stride) {
  const int infinity = encoded(dtype, HUGE_VAL);
  std::vector<int> codes = {1, 2, infinity - 2, infinity - 1};
  for (int code = 0; code < infinity; code += stride) codes.push_back(code);
  Array numbers = {HUGE_VAL, -HUGE_VAL, NAN, 0x1.fffffep127, 0x1p-126, 0x1p-14 - 0x1p-30};
  for (const int code : codes) {
    const double number = decoded(dtype, code);
    const double gap =
        code + 1 < infinity ? decoded(dtype, code + 1) - number : number - decoded(dtype, code - 1);
    const auto tie = static_cast<float>(number + gap / 2);
    numbers.insert(numbers.end(),
                   {number, tie, -tie, std::nextafter(tie, 0.0F), std::nextafter(tie, HUGE_VALF)});
  }
  return numbers;
}

// Into memory, in registers, and out of memory.
Case rounding(DType dtype, int stride) {
  const InputSpec wide = exactly(around_ties(dtype, stride));
  InputSpec narrow = wide;
  narrow.dtype = dtype;
  const DType other = dtype == float16 ? bfloat16 : float16;
  const auto casts = [=](const Values& x) {
    return Values{cast(x[0], dtype), cast(cast(-x[0], dtype), float32), cast(x[1], float32),
                  cast(x[1], other)};
  };
  return {"rounding", {wide, narrow}, casts, none, Precision::fp32, kExact};
}

Values integer_casts(const Values& x) {
  return {cast(x[0], int32), cast(x[0], boolean), cast(x[1], x[0].dtype())};
}

// float32 has digits enough that rounding these twice does no harm, so they have one right answer.
Values arithmetic(const Values& x) {
  return {x[0] * x[1] + x[0] - 0.1, where(less(x[0], x[1]), relu(-x[0]), maximum(x[0], x[1]))};
}

Values views(const Values& x) {
  return {
      matrix_transpose(x[0]), pad(slice(x[0], {1, 1}, {1, 2}, {3, 5}), {0, 1}, {1, 1}, {4, 7}, 0.1),
      concat({x[0], broadcast_to(narrow(x[0], 1, 2, 1), x[0].shape())}, 1), gather(x[0], x[1], 1)};
}

Values reductions(const Values& x) {
  return {sum(x[0], {0}), sum(x[0], {1}), max(x[0], {0}), reduce(Reduction::min, x[0], {1})};
}

Cases type_cases(Precision precision) {
  const DType dtype = storage_of(precision);
  const auto of = [=](Shape shape, double low = -3, double high = 3) {
    return InputSpec{std::move(shape), low, high, dtype};
  };
  const double rounded = tolerance_of(precision) / 2;  // the last digit may differ
  const Precision plain = Precision::fp32;
  // clang-format off
  return {
    rounding(dtype, 331),
    {"integer_casts", {of({67}, -300, 300), integers({67}, -70000, 70000)}, integer_casts, none, plain, kExact},
    {"arithmetic", {of({5, 13}), of({13})}, arithmetic, none, plain, kExact},
    {"vectors", {of({66, 520}), of({520})}, arithmetic, none, plain, kExact},
    {"functions", {of({67}, 0.25)}, OUTPUTS(exp(x[0]), 1 / x[0], tanh(x[0])), none, plain, rounded},
    {"views", {of({5, 13}), integers({5, 2}, 0, 12)}, views, none, plain, kExact},
    {"reductions", {of({37, 67})}, reductions, none, plain, rounded},
    {"reductions_of_vectors", {of({24, 256})}, reductions, none, plain, rounded},
    // A sum in 16 bits would stop growing.
    {"long_sum", {of({9001}, 0, 1)}, OUTPUTS(total(x[0])), none, plain, rounded},
    {"pooling", {of({2, 6, 6, 8})}, OUTPUTS(sum_pool(x[0], {1, 2}, {{3, 2, 1, 1}, {2}})), on_device, plain, rounded},
    {"operands", {of({9, 13}), of({13, 6})}, OUTPUTS(matmul(x[0], x[1])), none},
    {"images", {of({2, 9, 6, 3}), of({3, 2, 3, 5})}, OUTPUTS(cast(convolution(x[0], x[1], {{3, 2, 1, 1}, {2}}), x[0].dtype())), on_device, plain, 2 * rounded},
  };
  // clang-format on
}

// One of the four pixels of each pooling window stands out.
InputSpec clear_winners() {
  InputSpec lift = {.shape = {6, 6, 1}, .exactly = Array(36)};
  for (int window = 0; window < 9; ++window) {
    lift.exactly[(window / 3 * 2 + window / 2 % 2) * 6 + window % 3 * 2 + window % 2] = 2.5;
  }
  return lift;
}

// The loss and the gradients of the weights, through a stem and a residual block. It stays away
// from kinks, where rounding would move whole terms of the gradients.
Values training_step(const Values& x) {
  const std::vector<Window> same = {{3, 1, 1, 1}, {3, 1, 1, 1}};
  const auto normalised = [&](const Value& images, const Value& filters) {
    return standardize(convolution(images, filters, same), {0, 1, 2}, 1e-3).value;
  };
  const Value stem = tanh(normalised(x[0], x[1]));
  const Value block = tanh(normalised(stem, x[2]) + stem) + x[5];
  const Value pooled = max_pool(block, {1, 2}, {{2, 2}, {2, 2}}).maxima;
  const Value scores = matmul(reshape(pooled, {4, x[3].extent(0)}), x[3]);
  const Value loss = total(softmax_cross_entropy(scores, x[4], 1));
  Values results = gradients(loss, {x[1], x[2], x[3]});
  results.push_back(loss);
  return results;
}

// The gradients of a convolution are its other two directions.
Cases program_cases(Precision precision) {
  const auto product = OUTPUTS(matmul(x[0], x[1]));
  const auto strided = OUTPUTS(convolution(x[0], x[1], {{3, 2, 1, 1}, {2}}));
  const auto same = OUTPUTS(convolution(x[0], x[1], {{3, 1, 1, 1}, {3, 1, 1, 1}}));
  const double deep = 3 * tolerance_of(precision);
  // clang-format off
  return {
    {"matmul", {floats({37, 19}), floats({19, 21})}, product, on_device, precision},
    {"matmul_of_vectors", {floats({32, 48}), floats({48, 16})}, product, on_device, precision},
    {"convolution", {floats({2, 9, 6, 3}), floats({3, 2, 3, 5})}, strided, on_device, precision},
    {"convolution_of_vectors", {floats({2, 4, 4, 8}), floats({3, 3, 8, 16})}, same, on_device, precision},
    {"training_step", {floats({4, 6, 6, 3}), floats({3, 3, 3, 8}), floats({3, 3, 8, 8}),
                       floats({72, 5}, -0.1, 0.1), integers({4, 1}, 0, 4), clear_winners()},
     training_step, none, precision, deep},
  };
  // clang-format on
}

void add_named(Cases& all, std::string_view prefix, Cases more) {
  for (Case& each : more) {
    each.name = fmt::format("{}_{}", prefix, each.name);
    all.push_back(std::move(each));
  }
}

}  // namespace

Cases precision_cases() {
  Cases all;
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    add_named(all, name_of(storage_of(precision)), type_cases(precision));
  }
  add_named(all, "bf16", program_cases(Precision::bf16));
  return all;
}

Cases thorough_precision_cases() {
  Cases all;
  for (const DType dtype : {float16, bfloat16})
    add_named(all, name_of(dtype), {rounding(dtype, 1)});
  for (const Precision precision : {Precision::tf32, Precision::fp16}) {
    add_named(all, name_of(precision), program_cases(precision));
  }
  return all;
}

}  // namespace anygpu::testing
