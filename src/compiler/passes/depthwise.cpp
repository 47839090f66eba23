// A depthwise convolution is a poor GEMM, because it has one column. As a sum over windows it
// vectorizes along the channels, and fuses with its neighbours.
#include "compiler/ir/index.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

Value times(const Value& a, const Value& b) {
  return map(ScalarOp::multiply, {a, b});
}

class Depthwise {
 public:
  explicit Depthwise(const op::Product& op)
      : windows_(op.windows), channels_(op.groups), rank_(static_cast<int>(windows_.size()) + 2) {
    for (const Window& window : windows_) {
      space_.push_back(static_cast<int>(space_.size()) + 1);
      taps_.push_back(window.size);
    }
  }

  Value convolution(const Value& images, const Value& filters, const Shape& shape) const {
    Axes taps = space_;
    for (int& axis : taps) axis += rank_ - 1;
    return reshape(reduce(Reduction::sum, times(patches(images), weights(filters)), taps), shape);
  }

  Value input_gradient(const Value& gradient, const Value& filters, const Shape& shape) const {
    const Shape with_taps = concatenated(gradient.shape(), Shape(taps_.size(), 1));
    return overlap_add(times(reshape(gradient, with_taps), weights(filters)), space_, windows_,
                       shape);
  }

  // There is one sum for each tap. They fuse into one kernel, which reads the gradient once.
  Value filter_gradient(const Value& images, const Value& gradient, const Shape& shape) const {
    const Value all = patches(images);
    Shape one_tap = gradient.shape();
    one_tap.resize(all.rank(), 1);
    Values sums;
    for (int64_t tap = 0; tap < element_count(taps_); ++tap) {
      Shape start(rank_, 0);
      for (const Index& position : unflatten(tap, taps_)) start.push_back(position.constant());
      const Value under_tap = slice(all, start, Shape(all.rank(), 1), one_tap);
      const Value terms = times(reshape(under_tap, gradient.shape()), gradient);
      sums.push_back(reshape(reduce(Reduction::sum, terms, all_axes(rank_ - 1)), {1, channels_}));
    }
    return reshape(concat(sums, 0), shape);
  }

 private:
  // [batch, positions..., channels, taps...]
  Value patches(const Value& images) const { return sliding_windows(images, space_, windows_, 0); }

  // [channels, taps...]
  Value weights(const Value& filters) const {
    const Shape shape = concatenated({channels_}, taps_);
    return reshape(transpose(reshape(filters, {element_count(taps_), channels_}), {1, 0}), shape);
  }

  const std::vector<Window>& windows_;
  int64_t channels_;
  int rank_;
  Axes space_;
  Shape taps_;
};

}  // namespace

bool is_depthwise(const Value& node) {
  const auto* op = node.as<op::Product>();
  return op != nullptr && op->groups > 1 && node.input(0).extent(-1) == op->groups &&
         node.input(1).extent(-1) == op->groups && node.extent(-1) == op->groups;
}

Values expand_depthwise(const Values& outputs) {
  using enum op::Product::Kind;
  return revise(outputs, [](const Value& node) {
    if (!is_depthwise(node)) return node;
    const Values& x = node.inputs();
    const auto* op = node.as<op::Product>();
    const Depthwise depthwise(*op);
    if (op->kind == convolution) return depthwise.convolution(x[0], x[1], node.shape());
    if (op->kind == input_gradient) return depthwise.input_gradient(x[0], x[1], node.shape());
    return depthwise.filter_gradient(x[0], x[1], node.shape());
  });
}

}  // namespace anygpu
