#include <cmath>

#include "engine/cases.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

using enum Gradients;

auto all_reductions(const Axes& axes) {
  return [=](const Values& x) {
    return Values{sum(x[0], axes), max(x[0], axes), reduce(Reduction::min, x[0], axes)};
  };
}

}  // namespace

Cases reduction_cases() {
  const InputSpec block = floats({6, 7, 37});
  // clang-format off
  return {
    {"reduce_rows", {block}, all_reductions({2})},
    {"reduce_columns", {block}, all_reductions({0})},
    {"reduce_the_middle", {block}, OUTPUTS(mean(x[0], {1}))},
    {"reduce_both_ends", {block}, OUTPUTS(sum(x[0], other_axes(x[0], 1)))},
    {"reduce_everything", {block}, OUTPUTS(total(x[0]))},
    {"reduce_rows_of_vectors", {floats({36, 1024})}, all_reductions({1}), none},
    {"reduce_columns_of_vectors", {floats({70, 512})}, all_reductions({0}), none},
    {"reduce_many_short_rows", {floats({3001, 3})}, all_reductions({1}), none},
    {"split_total", {floats({100003}, 0, 1)}, all_reductions({0}), none},
    {"split_rows", {floats({3, 30011}, 0, 1)}, OUTPUTS(sum(x[0] * x[0], {1})), none},
    {"split_columns", {floats({9001, 7})}, all_reductions({0}), none},
    {"split_columns_of_vectors", {floats({16, 12, 12, 32})}, OUTPUTS(mean(x[0], {0, 1, 2})), none},
    {"split_both_ends", {floats({61, 3, 331})}, OUTPUTS(sum(x[0], {0, 2}) * 2 + 1), none},
    {"maximum_of_negatives", {floats({5, 301}, -9, -2)}, OUTPUTS(max(x[0], {1}))},
    {"maximum_with_ties", {exactly({1, 4, 4, -2, 4})}, OUTPUTS(max(x[0], {0})), on_device},
    {"reduce_a_nan", {exactly({1, 4, std::nan(""), -2, 4})}, all_reductions({0}), none},
    {"reduce_int32", {integers({5, 301}, -900, -100)}, all_reductions({1}), none},
    {"reduce_uint32", {words({301, 5})}, all_reductions({0}), none},
    {"reduce_bytes", {integers({5, 301}, 3, 250, DType::uint8)}, all_reductions({1}), none},
    {"reduce_a_transpose", {block}, OUTPUTS(sum(exp(transpose(x[0], {2, 0, 1})), {1}))},
    {"reduce_a_broadcast", {floats({7, 1})}, OUTPUTS(sum(broadcast_to(x[0], {3, 7, 5}), {0, 2}))},
    {"reduce_constants", {}, OUTPUTS(total(full({7, 5}, 0.5)), max(iota({7, 5}, 0), {0})), none},
    {"reduce_twice", {block}, OUTPUTS(max(sum(x[0], {2}), {0}))},
    {"reduce_and_reuse", {block}, OUTPUTS(x[0] - mean(x[0], {2}) * max(x[0], {0}))},
    {"sum_to", {block}, OUTPUTS(sum_to(x[0], {7, 1}))},
    {"reduce_nothing", {floats({3, 0})}, all_reductions({1}), none},
    {"reduce_to_nothing", {floats({0, 3})}, OUTPUTS(sum(x[0], {1}))},
  };
  // clang-format on
}

}  // namespace anygpu::testing
