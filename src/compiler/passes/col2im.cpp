// An input gradient as an implicit GEMM has a column for each channel, and tries each tap on each
// pixel. With few channels, or with a filter nearly as large as its image, most of that work is
// wasted. This pass computes the gradient of each window instead, and adds up the windows.
#include <algorithm>

#include "compiler/fusion/products.h"
#include "compiler/passes/passes.h"
#include "ops/arrays.h"

namespace anygpu {
namespace {

// With strides, the implicit GEMM skips the taps that miss a pixel.
bool is_plain_input_gradient(const Value& node) {
  const auto* op = node.as<op::Product>();
  return op != nullptr && op->kind == op::Product::Kind::input_gradient && op->groups == 1 &&
         op->precision == Precision::fp32 &&
         std::ranges::all_of(op->windows, [](const Window& window) { return window.stride == 1; });
}

}  // namespace

Values use_col2im(const Values& outputs, const Target& target) {
  return revise(outputs, [&](const Value& node) {
    if (!is_plain_input_gradient(node)) return node;
    const Value& gradient = node.input(0);
    const Value& filters = node.input(1);
    const int64_t depth = gradient.extent(-1);
    const ProductShape product{1, gradient.size() / depth, filters.size() / depth, depth};
    if (!target.prefers_col2im(product_shape(node), product)) return node;

    const Value rows = matmul(reshape(gradient, {product.rows, depth}),
                              matrix_transpose(reshape(filters, {product.columns, depth})));
    // [batch, positions..., taps..., channels]
    Shape shape(gradient.shape().begin(), gradient.shape().end() - 1);
    shape.insert(shape.end(), filters.shape().begin(), filters.shape().end() - 1);
    const Axes all = all_axes(node.rank());
    return overlap_add(move_axis(reshape(rows, shape), -1, node.rank() - 1),
                       Axes(all.begin() + 1, all.end() - 1), node.as<op::Product>()->windows,
                       node.shape());
  });
}

}  // namespace anygpu
