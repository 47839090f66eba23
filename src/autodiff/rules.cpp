#include "autodiff/rules.h"

#include <stdexcept>

#include "ops/arrays.h"
#include "ops/scattering.h"
#include "support/error.h"

namespace anygpu {
namespace {

using Gradients = std::vector<Value>;

// left times right as the gradient of `operand`. Where that is a transposed matrix, the product is
// formed transposed too, so that it lies in memory as the matrix does.
Value product_laid_out_like(const Value& operand, const Value& left, const Value& right) {
  const auto* view = operand.as<op::Transpose>();
  if (view == nullptr || view->order[operand.rank() - 2] != operand.rank() - 1)
    return matmul(left, right);
  return matrix_transpose(matmul(matrix_transpose(right), matrix_transpose(left)));
}

// One rule per primitive.
class Rules {
 public:
  Rules(const Value& node, const Value& gradient) : node_(node), gradient_(gradient) {}

  Gradients operator()(const op::Input&) const { return {}; }
  Gradients operator()(const op::Fill&) const { return {}; }
  Gradients operator()(const op::Iota&) const { return {}; }
  Gradients operator()(const op::RadixHistogram&) const { return {}; }

  Gradients operator()(const op::Call&) const {
    fail("gradient: {} has none; give it one with custom_gradient", name_of(node_.op()));
  }

  Gradients operator()(const op::TileTransform&) const {
    throw std::logic_error("a compiled graph has no gradients");
  }

  Gradients operator()(const op::Scan&) const {
    throw std::logic_error("the results of a scan have one rule for all");
  }

  Gradients operator()(const op::Map& map) const {
    const ScalarOpRow& row = row_of(map.op);
    Gradients parts(row.arity);
    for (int i = 0; i < row.arity; ++i) {
      if (row.derivative != nullptr && is_float(node_.input(i).dtype())) {
        parts[i] = row.derivative({gradient_, node_, node_.inputs(), i});
      }
    }
    return parts;
  }

  Gradients operator()(const op::Reshape&) const { return {reshape(gradient_, source().shape())}; }

  Gradients operator()(const op::Transpose& op) const {
    return {transpose(gradient_, inverse(op.order))};
  }

  Gradients operator()(const op::Broadcast&) const { return {sum_to(gradient_, source().shape())}; }

  Gradients operator()(const op::Slice& op) const {
    return {pad(gradient_, op.starts, op.steps, source().shape(), 0)};
  }

  Gradients operator()(const op::Flip& op) const { return {flip(gradient_, op.axes)}; }

  Gradients operator()(const op::Pad& op) const {
    return {slice(gradient_, op.starts, op.steps, source().shape())};
  }

  Gradients operator()(const op::Concat& op) const {
    Gradients parts;
    int64_t start = 0;
    for (const Value& part : node_.inputs()) {
      parts.push_back(narrow(gradient_, op.axis, start, part.extent(op.axis)));
      start += part.extent(op.axis);
    }
    return parts;
  }

  Gradients operator()(const op::Gather& op) const {
    // Positions that many rows share need to be sorted only once.
    const Value& given = node_.input(1);
    const bool is_shared =
        given.is<op::Broadcast>() && given.input(0).extent(op.axis) == given.extent(op.axis);
    const auto last = static_cast<double>(source().extent(op.axis) - 1);
    const Value positions = minimum(maximum(is_shared ? given.input(0) : given, 0), last);
    return {scatter_along(zeros_like(source()), positions, gradient_, op.axis, Reduction::sum)};
  }

  Gradients operator()(const op::Scatter&) const {
    const Value& positions = node_.input(0);
    const Value flat = reshape(positions, {positions.size()});
    const Value picked = gather(reshape(gradient_, {node_.size()}), flat, 0);
    const Value values =
        reshape(where(is_within(flat, node_.size()), picked, 0), positions.shape());
    if (node_.inputs().size() == 2) return {{}, values};
    return {{}, values, scatter(positions, zeros_like(values), gradient_)};
  }

  Gradients operator()(const op::Windows& op) const {
    return {overlap_add(gradient_, op.axes, op.windows, source().shape())};
  }

  Gradients operator()(const op::OverlapAdd& op) const {
    return {sliding_windows(gradient_, op.axes, op.windows, 0)};
  }

  // Ties for a maximum or minimum share its gradient.
  Gradients operator()(const op::Reduce& op) const {
    if (op.reduction == Reduction::sum) return {broadcast_to(gradient_, source().shape())};
    const Value wins = cast(equal(source(), node_), node_.dtype());
    return {wins * (gradient_ / sum(wins, op.axes))};
  }

  // The three directions of a convolution are each other's gradients.
  Gradients operator()(const op::Product& op) const {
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

  Gradients operator()(const op::CustomGradient& op) const {
    if (!op.rule) return {};
    Gradients parts = (*op.rule)(gradient_, node_.inputs());
    if (parts.size() + 1 != node_.inputs().size()) {
      fail("gradient: a custom rule gave {} gradients for {} arguments", parts.size(),
           node_.inputs().size() - 1);
    }
    parts.insert(parts.begin(), Value());
    return parts;
  }

  // A gradient that is computed without the value is checked too.
  Gradients operator()(const op::Check& op) const {
    return {Value(op, {gradient_, node_.input(1)}, gradient_.type())};
  }

 private:
  const Value& source() const { return node_.input(0); }

  const Value& node_;
  const Value& gradient_;
};

}  // namespace

std::vector<Value> input_gradients(const Value& node, const Value& gradient) {
  return std::visit(Rules(node, gradient), node.op());
}

}  // namespace anygpu
