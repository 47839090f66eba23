#include <stdexcept>

#include "autodiff/backward.h"
#include "graph/complex.h"
#include "ops/arrays.h"
#include "ops/scattering.h"
#include "support/error.h"

namespace anygpu {
namespace {

// matmul(left, right), as the gradient of `operand`. If the operand is a transposed matrix, the
// product is computed transposed too, so that it has the same layout in memory.
Value product_laid_out_like(const Value& operand, const Value& left, const Value& right) {
  const auto* view = operand.as<op::Transpose>();
  if (view == nullptr || view->order[operand.rank() - 2] != operand.rank() - 1)
    return matmul(left, right);
  return matrix_transpose(matmul(matrix_transpose(right), matrix_transpose(left)));
}

// The vector-Jacobian product (VJP) of each primitive.
class Rules {
 public:
  Rules(const Value& node, const Value& gradient, const Needs& needs)
      : node_(node), gradient_(gradient), needs_(needs) {}

  Values operator()(const op::Input&) const { return {}; }
  Values operator()(const op::Fill&) const { return {}; }
  Values operator()(const op::Iota&) const { return {}; }
  Values operator()(const op::RadixHistogram&) const { return {}; }

  Values operator()(const op::Call&) const {
    fail("gradient: {} has none; give it one with custom_gradient", name_of(node_.op()));
  }

  Values operator()(const op::TileTransform&) const {
    throw std::logic_error("a compiled graph has no gradients");
  }

  Values operator()(const op::Stencil&) const { return (*this)(op::TileTransform{}); }

  Values operator()(const op::Inlined&) const {
    throw std::logic_error("an inlined function was called within a trace");
  }

  Values operator()(const op::InlinedResult&) const { return (*this)(op::Inlined{}); }

  Values operator()(const op::Scan&) const {
    throw std::logic_error("the results of a scan have one rule for all");
  }

  Values operator()(const op::Map& map) const {
    const ScalarOpRow& row = row_of(map.op);
    Values parts(row.arity);
    for (int i = 0; i < row.arity; ++i) {
      if (row.derivative != nullptr && is_float(node_.input(i).dtype())) {
        parts[i] = row.derivative({gradient_, node_, node_.inputs(), i});
      }
    }
    return parts;
  }

  Values operator()(const op::Reshape&) const { return {reshape(gradient_, source().shape())}; }

  Values operator()(const op::Transpose& op) const {
    return {transpose(gradient_, inverse(op.order))};
  }

  Values operator()(const op::Broadcast&) const { return {sum_to(gradient_, source().shape())}; }

  Values operator()(const op::Slice& op) const {
    return {pad(gradient_, op.starts, op.steps, source().shape(), 0)};
  }

  Values operator()(const op::Flip& op) const { return {flip(gradient_, op.axes)}; }

  Values operator()(const op::Pad& op) const {
    return {slice(gradient_, op.starts, op.steps, source().shape())};
  }

  Values operator()(const op::Concat& op) const {
    Values parts;
    int64_t start = 0;
    for (const Value& part : node_.inputs()) {
      parts.push_back(narrow(gradient_, op.axis, start, part.extent(op.axis)));
      start += part.extent(op.axis);
    }
    return parts;
  }

  Values operator()(const op::Gather& op) const {
    // Indices that many rows share need to be sorted only once.
    const Value& given = node_.input(1);
    const bool is_shared =
        given.is<op::Broadcast>() && given.input(0).extent(op.axis) == given.extent(op.axis);
    const int64_t last = source().extent(op.axis) - 1;
    const Value indices = minimum(maximum(is_shared ? given.input(0) : given, 0), last);
    return {scatter_along(zeros_like(source()), indices, gradient_, op.axis, Reduction::sum)};
  }

  Values operator()(const op::Scatter&) const {
    const Value& indices = node_.input(0);
    const Value flat = reshape(indices, {indices.size()});
    const Value picked = gather(reshape(gradient_, {node_.size()}), flat, 0);
    const Value values = reshape(where(is_within(flat, node_.size()), picked, 0), indices.shape());
    if (node_.inputs().size() == 2) return {{}, values};
    return {{}, values, scatter(indices, zeros_like(values), gradient_)};
  }

  Values operator()(const op::Windows& op) const {
    return {overlap_add(gradient_, op.axes, op.windows, source().shape())};
  }

  Values operator()(const op::OverlapAdd& op) const {
    return {sliding_windows(gradient_, op.axes, op.windows, 0)};
  }

  // Ties for a maximum or minimum share its gradient.
  Values operator()(const op::Reduce& op) const {
    if (op.reduction == Reduction::sum) return {broadcast_to(gradient_, source().shape())};
    const Value wins = cast(equal(source(), node_), node_.dtype());
    return {wins * (gradient_ / sum(wins, op.axes))};
  }

  // The three directions of a convolution are each other's gradients.
  Values operator()(const op::Product& op) const {
    const Value& a = node_.input(0);
    const Value& b = node_.input(1);
    switch (op.kind) {
      case op::Product::Kind::matmul:
        return {product_laid_out_like(a, gradient_, matrix_transpose(b)),
                product_laid_out_like(b, matrix_transpose(a), gradient_)};
      case op::Product::Kind::convolution:
        return {convolution_input_gradient(gradient_, b, a.shape(), op.windows, op.groups),
                convolution_filter_gradient(a, gradient_, op.windows, op.groups)};
      case op::Product::Kind::input_gradient:
        return {convolution(gradient_, b, op.windows, op.groups),
                convolution_filter_gradient(gradient_, a, op.windows, op.groups)};
      case op::Product::Kind::filter_gradient:
        return {convolution_input_gradient(b, gradient_, a.shape(), op.windows, op.groups),
                convolution(a, gradient_, op.windows, op.groups)};
    }
    return {};
  }

  Values operator()(const op::Attention&) const {
    return attention_gradients(node_, gradient_, needs_);
  }

  Values operator()(const op::Complex&) const {
    return {real_part(gradient_), imaginary_part(gradient_)};
  }

  Values operator()(const op::RealPart&) const { return {cast(gradient_, source().dtype())}; }

  Values operator()(const op::ImaginaryPart&) const {
    return {make_complex(zeros_like(gradient_), gradient_)};
  }

  Values operator()(const op::Barrier&) const { return {gradient_}; }

  Values operator()(const op::CustomGradient& op) const {
    if (!op.rule) return {};
    const Values parts = (*op.rule)(gradient_, node_.inputs());
    if (parts.size() + 1 != node_.inputs().size()) {
      fail("gradient: a custom rule gave {} gradients for {} arguments", parts.size(),
           node_.inputs().size() - 1);
    }
    return concatenated({Value()}, parts);
  }

  // The gradient keeps the check, because the forward value may be eliminated as dead code.
  Values operator()(const op::Check& op) const {
    return {Value(op, {gradient_, node_.input(1)}, gradient_.type())};
  }

 private:
  const Value& source() const { return node_.input(0); }

  const Value& node_;
  const Value& gradient_;
  const Needs& needs_;
};

}  // namespace

Values input_gradients(const Value& node, const Value& gradient, const Needs& needs) {
  return std::visit(Rules(node, gradient, needs), node.op());
}

}  // namespace anygpu
