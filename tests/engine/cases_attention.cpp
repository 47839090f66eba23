#include "autodiff/checkpoint.h"
#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "ops/arrays.h"
#include "ops/attention.h"
#include "ops/random.h"
#include "ops/sorting.h"

namespace anygpu::testing {
namespace {

using enum Gradients;

std::vector<InputSpec> operands(const AttentionShape& shape) {
  return {floats({shape.batch, shape.queries, shape.heads, shape.features}),
          floats({shape.batch, shape.keys, shape.key_heads, shape.features}),
          floats({shape.batch, shape.keys, shape.key_heads, shape.value_features})};
}

// A gradient is a difference of terms that have each been rounded to 16 bits.
double tolerance_in(Precision precision) {
  return tolerance_of(precision) * (precision == Precision::fp32 ? 1 : 3);
}

Case plain(std::string name, const AttentionShape& shape, const Scoring& scoring,
           Precision precision = Precision::fp32) {
  return {std::move(name),
          operands(shape),
          [=](const Values& x) {
            return Values{attention({scoring}, {x[0], x[1], x[2]})};
          },
          precision == Precision::fp32 ? exact : on_device,
          precision,
          tolerance_in(precision)};
}

// With a padding mask that hides every key from the first sample, a bias and dropout.
Case with_masks(std::string name, const AttentionShape& shape, const Scoring& scoring,
                Precision precision = Precision::fp32) {
  const auto function = [=](const Values& x) {
    const Shape padding = {shape.batch, 1, 1, shape.keys};
    const Value visible = less(iota(padding, 3), iota(padding, 0) * (shape.keys - 3));
    const Value weights = full({shape.batch, shape.heads, shape.queries, shape.keys}, 1);
    return Values{attention(
        {scoring}, {x[0], x[1], x[2], x[3], visible, dropout(weights, 0.25, {x[4], x[4]})})};
  };
  const std::vector<InputSpec> masks = {floats({1, shape.heads, shape.queries, shape.keys}),
                                        words({})};
  return {std::move(name), concatenated(operands(shape), masks),
          function,        precision == Precision::fp32 ? exact : on_device,
          precision,       tolerance_in(precision)};
}

// Each query sees some keys that start at its own index, and later in each head and sample. So a
// kernel can skip blocks at both ends, and the last queries see nothing.
Case in_a_band(std::string name, const AttentionShape& shape, const Scoring& scoring,
               Precision precision = Precision::fp32) {
  const auto function = [=](const Values& x) {
    const Shape all = {shape.batch, shape.heads, shape.queries, shape.keys};
    const Value start = iota(all, 2) + 9 * iota(all, 1) + 70 * iota(all, 0);
    return Values{attention({scoring}, {x[0], x[1], x[2], {}, is_within(iota(all, 3) - start, 5)})};
  };
  return {std::move(name), operands(shape), function,
          on_device,       precision,       tolerance_in(precision)};
}

// The three operands are parts of one projection, and the keys are stored transposed.
Values of_views(const Values& x) {
  const Value parts = reshape(x[0], {1, 9, 4, 4});
  return {attention(
      {{0.5}}, {narrow(parts, 2, 0, 2), transpose(x[1], {0, 3, 1, 2}), narrow(parts, 2, 2, 2)})};
}

Values second_derivative(const Values& x) {
  const Value result = attention({{.scale = 0.7, .diagonal = 0}}, {x[0], x[0] * x[1], x[1]});
  return gradients(total(result * result), x);
}

Values checkpointed(const Values& x) {
  const Value start = full({}, 0);
  const Value hidden = tanh(matmul(x[0], x[1]));
  return checkpoint({matmul(hidden, x[1]) + x[0], less(hidden, 0)}, start);
}

Values three_largest(const Values& x) {
  const auto [values, indices] = largest(x[0], 1, 3);
  return {values, indices};
}

}  // namespace

Cases attention_cases() {
  // clang-format off
  return {
    plain("attention_of_one_query", {2, 4, 2, 1, 37, 8, 8}, {0.4}),
    plain("attention_causal_in_groups", {1, 2, 1, 70, 67, 6, 5}, {.scale = 0.4, .diagonal = -3}),
    plain("attention_in_bf16", {1, 1, 1, 20, 35, 16, 8}, {.scale = 0.4, .diagonal = 15}, Precision::bf16),
    with_masks("attention_with_masks", {2, 1, 1, 7, 10, 4, 4}, {.scale = 2, .soft_cap = 1.5, .hidden_score = -1e9}),
    in_a_band("attention_in_a_band", {2, 2, 1, 70, 133, 4, 4}, {0.5}),
    {"attention_of_views", {floats({9, 16}), floats({1, 2, 4, 9})}, of_views},
    {"attention_twice_differentiated", {floats({1, 6, 1, 4}), floats({1, 6, 1, 4})}, second_derivative},
    {"rotary_embedding", {floats({2, 5, 8}), floats({5, 1}, 0, 20)},
     OUTPUTS(rotary_embedding(x[0], x[1], 100, false), rotary_embedding(x[0], x[1], 100, true))},
    {"checkpoint", {floats({5, 6}), floats({6, 6})}, checkpointed},
    {"largest_with_ties", {integers({2, 301}, 0, 90)}, three_largest, none},
    {"vector_products", {floats({1, 40}), floats({40, 24}), floats({24, 40})},
     OUTPUTS(matmul(x[0], x[1]), matmul(x[0], matrix_transpose(x[2])),
             matmul(x[2], matrix_transpose(x[0])), matmul(matrix_transpose(x[1]), matrix_transpose(x[0])))},
  };
  // clang-format on
}

Cases thorough_attention_cases() {
  Cases cases;
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16}) {
    const auto name = [&](std::string_view what) {
      return fmt::format("{}_{}", what, name_of(precision));
    };
    cases.insert(
        cases.end(),
        {plain(name("whole_blocks"), {1, 2, 2, 128, 128, 64, 64}, {.scale = 0.125, .diagonal = 0},
               precision),
         plain(name("ragged"), {2, 1, 1, 197, 131, 40, 24}, {0.2}, precision),
         plain(name("cache"), {1, 4, 2, 33, 150, 128, 128}, {.scale = 0.1, .diagonal = 117},
               precision),
         plain(name("longest_head"), {1, 1, 1, 66, 40, 256, 200}, {0.06}, precision),
         plain(name("odd_head"), {1, 3, 1, 17, 70, 7, 3}, {-0.3}, precision),
         with_masks(name("masks"), {2, 2, 1, 69, 75, 32, 32}, {.scale = 0.2, .diagonal = 6},
                    precision),
         in_a_band(name("band"), {2, 2, 2, 257, 300, 16, 16}, {.scale = 0.3, .diagonal = 75},
                   precision),
         with_masks(name("finite_masks"), {2, 1, 1, 40, 66, 16, 16}, {0.5, 2, -2e38}, precision)});
  }
  return cases;
}

}  // namespace anygpu::testing
