// The passes that choose how matrices are multiplied.
#include "compiler/fusion/lowering.h"
#include "compiler/passes/passes.h"
#include "ops/arrays.h"
#include "ops/attention.h"
#include "support/integers.h"

namespace anygpu {
namespace {

// For fewer multiply-adds, the padded copies cost more than they save.
constexpr int64_t kWorthAligning = int64_t{1} << 28;

// A long row is padded to whole lines of the cache.
constexpr int64_t kLongRow = 1024;
constexpr int64_t kCacheLineElements = 64;

// A longer head would not fit a work-group.
constexpr int64_t kLargestFusedHead = 256;

bool is_matmul(const Value& node) {
  const auto* product = node.as<op::Product>();
  return product != nullptr && product->kind == op::Product::Kind::matmul;
}

bool is_stored_transposed(const Value& matrix) {
  if (matrix.is<op::Broadcast>()) return is_stored_transposed(matrix.input(0));
  const auto* view = matrix.as<op::Transpose>();
  return view != nullptr && view->order[matrix.rank() - 2] == matrix.rank() - 1;
}

// Pads beneath the views, so that the products of the backward pass share the padded copy.
Value padded_to(const Value& x, int axis, int64_t size) {
  const Shape shape = with_extent(x.shape(), axis, size);
  if (shape == x.shape()) return x;
  if (const auto* view = x.as<op::Transpose>()) {
    return transpose(padded_to(x.input(0), view->order[axis], size), view->order);
  }
  if (x.is<op::Broadcast>() && x.input(0).extent(axis) == x.extent(axis)) {
    return broadcast_to(padded_to(x.input(0), axis, size), shape);
  }
  return pad(x, Shape(x.rank(), 0), Shape(x.rank(), 1), shape, 0);
}

// Lets a kernel skip the blocks that a mask hides. Libraries often pass a causal mask as a tensor.
Value with_spans(const Value& node) {
  constexpr int64_t kRows = AttentionInputs::kSpanRows;
  const op::Attention& op = *node.as<op::Attention>();
  AttentionInputs inputs = AttentionInputs::of(node);
  if (inputs.visible.rank() == 0 || op.scoring.hidden_score != -INFINITY) return node;
  const int other = pass_of(op.result) == AttentionPass::keys ? 2 : 3;
  const Shape& shape = inputs.visible.shape();
  if (shape[other] == 1) return node;

  const int64_t rows = shape[other == 2 ? 3 : 2];
  const auto extreme = [&](Reduction which, const Value& places, int64_t if_hidden) {
    const Value shown = where(inputs.visible, places, if_hidden);
    Value of_rows = reshape(reduce(which, shown, {1, other}), {shape[0], 1, rows, 1});
    if (rows == 1) return of_rows;
    // There is always some padding, so that all lengths share their kernels.
    const int64_t blocks = rows / kRows + 1;
    const Value padded = pad(of_rows, {0, 0, 0, 0}, {1, 1, 1, 1}, {shape[0], 1, blocks * kRows, 1},
                             static_cast<double>(if_hidden));
    return reduce(which, reshape(padded, {shape[0], 1, blocks, kRows}), {3});
  };
  const Value first = extreme(Reduction::min, iota(shape, other), INT32_MAX);
  inputs.spans = concat({first, extreme(Reduction::max, iota(shape, other) + 1, 0)}, 3);
  return attention(op, inputs);
}

}  // namespace

Values expand_attention(const Values& outputs, const Target& target) {
  return revise(outputs, [&](const Value& node) {
    if (!node.is<op::Attention>()) return node;
    const AttentionShape shape = attention_shape(node);
    const bool fuses = node.input(0).dtype() != DType::float64 && shape.scores() > 0 &&
                       std::min(shape.features, shape.value_features) > 0 &&
                       std::max(shape.features, shape.value_features) <= kLargestFusedHead &&
                       target.fuses_attention(shape);
    if (!fuses) return unfused_attention(node);
    return target.compiles_kernels() ? with_spans(node) : node;
  });
}

Values expand_vector_products(const Values& outputs, const Target& target) {
  if (!target.reduces_vector_products()) return outputs;
  return revise(outputs, [](const Value& node) {
    if (!is_matmul(node) || std::min(node.extent(-2), node.extent(-1)) > 1) return node;
    const Value& left = node.input(0);
    const Value& right = node.input(1);
    // The terms have the layout of the matrix, so that neighbours read neighbours.
    if (node.extent(-1) == 1 && node.extent(-2) > 1) {
      return is_stored_transposed(left)
                 ? reshape(sum(matrix_transpose(left) * right, {-2}), node.shape())
                 : sum(left * matrix_transpose(right), {-1});
    }
    return is_stored_transposed(right)
               ? reshape(sum(matrix_transpose(right) * left, {-1}), node.shape())
               : sum(right * matrix_transpose(left), {-2});
  });
}

Values align_matrices(const Values& outputs, const Target& target, Precision precision) {
  return revise(outputs, [&](const Value& node) {
    if (!is_matmul(node)) return node;
    const Value& left = node.input(0);
    const Value& right = node.input(1);
    const Precision own = node.as<op::Product>()->precision;
    const Precision used = own == Precision::fp32 ? precision : own;
    if (node.size() * left.extent(-1) < kWorthAligning) return node;
    const int64_t multiple = target.row_multiple(used);
    const auto size = [&](int64_t extent, bool is_contiguous) {
      // Without tensor cores, only a long row loses more by scalar loads than its copy costs.
      const bool is_worth_it = is_16_bit_float(storage_of(used)) || extent >= kLongRow;
      if (!is_contiguous || !is_worth_it || extent % multiple == 0) return extent;
      return round_up(extent, extent >= kLongRow ? kCacheLineElements : multiple);
    };
    const int64_t rows = size(node.extent(-2), is_stored_transposed(left));
    const int64_t columns = size(node.extent(-1), true);
    const int64_t depth =
        size(left.extent(-1), !is_stored_transposed(left) || is_stored_transposed(right));
    const int last = node.rank() - 1;
    const Value aligned(
        node.op(),
        {padded_to(padded_to(left, last - 1, rows), last, depth),
         padded_to(padded_to(right, last - 1, depth), last, columns)},
        {with_extent(with_extent(node.shape(), -2, rows), -1, columns), node.dtype()});
    if (aligned.inputs() == node.inputs()) return node;
    return slice(aligned, Shape(node.rank(), 0), Shape(node.rank(), 1), node.shape());
  });
}

}  // namespace anygpu
