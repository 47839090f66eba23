#include "engine/cases.h"
#include "graph/checks.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

using enum Gradients;

Values many_parts(const Values& x) {
  Values parts;
  for (int i = 0; i < 40; ++i) parts.push_back(narrow(x[0], 1, i % 5, 1 + i % 3) * i);
  return {concat(parts, 1)};
}

}  // namespace

Cases view_cases() {
  const InputSpec block = floats({3, 7, 5});
  const InputSpec nothing = floats({3, 0, 5});
  // clang-format off
  return {
    {"copy", {block}, OUTPUTS(x[0], x[0], reshape(x[0], {21, 5}))},
    {"fill", {}, OUTPUTS(full({3, 7}, 2.5), full({5}, 200, DType::uint8), full({}, -7, DType::int32)),
     none},
    {"iota", {}, OUTPUTS(iota({3, 7, 5}, 1), iota({4, 8}, -1, DType::float32),
                         flat_indices({3, 7}, DType::uint32)), none},
    {"concat_of_fills", {block}, OUTPUTS(x[0] * concat({full({2}, -2), full({3}, 3.5)}, 0) + zeros_like(x[0]))},
    {"transpose", {block}, OUTPUTS(transpose(x[0], {2, 0, 1}), matrix_transpose(x[0]))},
    {"transpose_of_vectors", {floats({8, 12, 16})}, OUTPUTS(move_axis(x[0], 0, 1), move_axis(x[0], 1, -1))},
    {"large_transpose", {floats({131, 259})}, OUTPUTS(matrix_transpose(x[0])), none},
    {"transposes_that_cancel", {block, floats({5, 3, 7})},
     OUTPUTS(transpose(exp(transpose(x[0], {2, 0, 1})) + x[1], {1, 2, 0}))},
    {"reshape_of_transpose", {block},
     OUTPUTS(matrix_transpose(reshape(transpose(x[0], {2, 0, 1}), {7, 15})))},
    {"unit_axes", {floats({1, 6, 1, 5})}, OUTPUTS(reshape(transpose(x[0], {3, 2, 0, 1}), {5, 1, 2, 3}))},
    {"broadcast", {floats({7, 1}), floats({3, 1, 5})}, OUTPUTS(broadcast_to(x[0], {3, 7, 5}), x[0] * x[1])},
    {"align_at", {block, floats({7})}, OUTPUTS(x[0] * align_at(x[1], 1, 3))},
    {"slice", {block}, OUTPUTS(slice(x[0], {1, 1, 0}, {1, 2, 3}, {2, 3, 2}))},
    {"unaligned_slice_of_vectors", {floats({66, 528})},
     OUTPUTS(narrow(x[0], 1, 1, 520) + narrow(x[0], 1, 4, 520))},
    {"pad", {block}, OUTPUTS(pad(x[0], {1, 0, 2}, {1, 2, 3}, {5, 14, 16}, -4))},
    {"pad_of_a_map", {floats({3, 8}, 1, 2)}, OUTPUTS(pad(log(x[0]) + 1, {1, 4}, {1, 1}, {6, 16}, 0) + 2)},
    {"slice_of_pad", {block},
     OUTPUTS(slice(pad(x[0], {0, 2, 1}, {1, 2, 1}, {3, 18, 7}, 9), {0, 1, 0}, {2, 3, 2}, {2, 6, 4}))},
    {"concat", {block, floats({3, 2, 5}), nothing}, OUTPUTS(concat({x[0], x[2], x[1], x[0]}, 1))},
    {"concat_of_vectors", {floats({66, 260}), floats({66, 258}), floats({66, 2})},
     OUTPUTS(concat({x[0], exp(x[1]), x[2]}, -1))},
    {"concat_of_many", {floats({3, 7})}, many_parts},
    {"gather", {block, integers({3, 4, 5}, -2, 9)}, OUTPUTS(gather(x[0], x[1], 1))},
    {"gather_rows", {floats({9, 8}), integers({12, 1}, 0, 8)}, OUTPUTS(gather(exp(x[0]), x[1], 0))},
    {"gather_of_checked_indices", {floats({9, 8}), integers({12, 1}, 0, 8)},
     OUTPUTS(gather(x[0], checked_indices(x[1], {.end = 9}, {"index "}), 0))},
    {"gather_twice", {integers({3, 7, 5}, 0, 255, DType::uint8), integers({1, 4, 1}, 0, 6),
                      integers({3, 1, 2}, INT32_MIN, INT32_MAX)},
     OUTPUTS(gather(gather(x[0], x[1], 1), x[2], 2)), none},
    {"windows", {block}, OUTPUTS(sliding_windows(x[0], {1}, {{3, 2, 1, 2, 2}}, 7))},
    {"windows_in_reverse_order", {block},
     OUTPUTS(sliding_windows(x[0], {2, 0}, {{2, 3, 0, 1}, {2, 1, 1, 0}}, -1))},
    {"windows_that_crop", {block}, OUTPUTS(sliding_windows(x[0], {1}, {{2, 1, -1, -2}}, 0))},
    {"overlap_add", {floats({4, 8, 3})}, OUTPUTS(overlap_add(x[0], {0}, {{3, 2, 1, 1}}, {7, 8}))},
    {"overlap_add_with_gaps", {floats({3, 2, 2})},
     OUTPUTS(overlap_add(x[0], {1}, {{2, 6, 0, 0, 4}}, {3, 13}))},

    {"empty_maps", {nothing, floats({5})}, OUTPUTS(exp(x[0]) + x[1], transpose(x[0], {1, 2, 0}))},
    {"empty_slice", {block}, OUTPUTS(narrow(x[0], 1, 2, 0))},
    {"pad_of_nothing", {nothing}, OUTPUTS(pad(x[0], {0, 1, 0}, {1, 1, 1}, {3, 2, 5}, 6))},
  };
  // clang-format on
}

}  // namespace anygpu::testing
