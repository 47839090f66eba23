#include "engine/cases.h"
#include "ops/nn.h"
#include "ops/random.h"

namespace anygpu::testing {
namespace {

using enum Gradients;

auto max_pooled(const Axes& axes, const std::vector<Window>& windows) {
  return [=](const Values& x) {
    const MaxPool pool = max_pool(x[0], axes, windows);
    return Values{pool.maxima, pool.winners};
  };
}

auto standardized(const Axes& axes) {
  return [=](const Values& x) {
    const Standardized result = standardize(x[0], axes, 1e-3);
    return Values{result.value, result.mean, result.variance};
  };
}

Values random_numbers(const Values& x) {
  const RandomKey key{x[0], x[1]};
  return {random_bits(key, {7, 9}), random_uniform(key.derive(1), {7, 9}), random_normal(key, {63}),
          matrix_transpose(random_integers(key, {5, 3}, 8))};
}

// Channels first, with every kind of kernel next to every other.
Values small_network(const Values& x) {
  const Value convolved =
      convolution(move_axis(x[0], 1, -1), transpose(x[1], {2, 3, 1, 0}), {{3}, {3}});
  const Value normal = standardize(move_axis(convolved, -1, 1), {0, 2, 3}, 1e-3).value;
  const Value pooled = max_pool(tanh(normal), {2, 3}, {{2, 2}, {2, 2}}).maxima;
  const Value scores = matmul(reshape(pooled, {4, 36}), matrix_transpose(x[2])) + x[3];
  return {mean(softmax_cross_entropy(scores, x[4], 1), {0}), in_top_k(scores, x[4], 1, 1)};
}

}  // namespace

Cases network_cases() {
  const InputSpec scores = floats({9, 11}, -4, 4);
  const InputSpec labels = integers({9, 1}, -1, 11);  // some are no class
  const Window overlapping{3, 2, 1, 1};
  // clang-format off
  return {
    {"leaky_relu", {scores}, OUTPUTS(leaky_relu(x[0], 0.1), leaky_relu(x[0], 0))},
    {"softmax", {scores}, OUTPUTS(softmax(x[0], -1))},
    {"softmax_of_channels", {floats({2, 5, 3, 4}, 990, 1000)}, OUTPUTS(softmax(x[0], 1)), on_device},
    {"softmax_of_long_rows", {floats({3, 1000}, -4, 4)}, OUTPUTS(softmax(x[0], 1) * 1000), none},
    {"labels", {scores, labels},
     OUTPUTS(one_hot(x[1], x[0], 1), score_of_label(x[0], x[1], 1), in_top_k(x[0], x[1], 1, 3))},
    {"cross_entropy", {scores, integers({9, 1}, 0, 10)}, OUTPUTS(softmax_cross_entropy(x[0], x[1], 1))},
    {"sum_pool", {floats({2, 7, 8, 3})},
     OUTPUTS(sum_pool(x[0], {1, 2}, {{3, 2, 1, 1}, {2, 3, 0, 1}}))},
    {"sum_pool_across_channels", {floats({2, 5, 8})}, OUTPUTS(sum_pool(x[0] * x[0], {2}, {{5, 1, 2, 2}}))},
    {"max_pool", {floats({2, 3, 7, 9}, -3, -1)}, max_pooled({2, 3}, {overlapping, {3, 2, 0, 1}})},
    {"max_pool_of_vectors", {floats({8, 16, 16, 32})}, max_pooled({1, 2}, {{2, 2}, {2, 2}})},
    {"max_pool_in_blocks", {floats({4, 16, 16, 16})}, max_pooled({1, 2}, {overlapping, overlapping})},
    {"max_pool_with_ties", {exactly({0, 0, 0, 2, 2, 1, 2})}, max_pooled({0}, {overlapping}), on_device},
    {"max_pool_of_many_taps", {floats({2, 17, 18, 3})}, max_pooled({1, 2}, {{17}, {17}})},
    {"batch_normalisation", {floats({5, 6, 7, 3}, 1, 3)}, standardized({0, 1, 2})},
    {"batch_normalisation_in_blocks", {floats({17, 8, 8, 32})}, standardized({0, 1, 2})},
    {"variance_beside_a_large_mean", {floats({40, 9, 3}, 1000, 1002)},
     OUTPUTS(standardize(x[0], {0, 1}, 0).variance), none},
    {"layer_normalisation", {floats({5, 67})}, standardized({1})},
    {"random_numbers", {words({}), words({})}, random_numbers, none},
    {"dropout", {scores, words({}), words({})}, OUTPUTS(dropout(x[0], 0.25, {x[1], x[2]}))},
    {"small_network", {floats({4, 2, 8, 8}), floats({4, 2, 3, 3}), floats({5, 36}), floats({5}),
                       integers({4, 1}, 0, 4)}, small_network},
  };
  // clang-format on
}

}  // namespace anygpu::testing
