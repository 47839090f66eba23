#include <algorithm>
#include <utility>

#include "compiler/ir/taps.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

// Pads the first operand along one axis, and changes the window to suit.
struct AxisPadding {
  int64_t start = 0;
  int64_t step = 1;
  int64_t extent = 0;
};

AxisPadding pad_images(Window& window, int64_t extent) {
  const AxisPadding padding{
      std::max<int64_t>(window.before, 0), 1,
      std::max<int64_t>(window.before, 0) + extent + std::max<int64_t>(window.after, 0)};
  window.before = std::min<int64_t>(window.before, 0);
  window.after = std::min<int64_t>(window.after, 0);
  return padding;
}

// Pads the gradient with the output pixels that the outermost input elements would read. A stride
// that does not split into phases becomes interior padding with zeros.
AxisPadding pad_gradient(Window& window, int64_t positions, int64_t input_extent) {
  AxisPadding padding;
  if (phases_of(window) != window.stride) padding.step = std::exchange(window.stride, 1);
  const int64_t reach = (taps_per_element(window) - 1) * window.dilation;
  padding.start = std::max<int64_t>(reach - floor_div(window.before, window.stride), 0);
  window.before += padding.start * window.stride;
  const int64_t last_element = round_up(input_extent, window.stride) - 1;
  padding.extent = std::max(padding.start + (positions - 1) * padding.step,
                            (last_element + window.before) / window.stride) +
                   1;
  return padding;
}

}  // namespace

Values pad_convolutions(const Values& outputs) {
  return revise(outputs, [](const Value& node) -> Value {
    if (!node.is<op::Product>()) return node;
    op::Product op = *node.as<op::Product>();
    Shape shape = node.input(0).shape();
    Shape starts(shape.size(), 0);
    Shape steps(shape.size(), 1);
    for (int axis = 1; axis <= std::ssize(op.windows); ++axis) {
      Window& window = op.windows[axis - 1];
      const AxisPadding padding = op.kind == op::Product::Kind::input_gradient
                                      ? pad_gradient(window, shape[axis], node.extent(axis))
                                      : pad_images(window, shape[axis]);
      starts[axis] = padding.start;
      steps[axis] = padding.step;
      shape[axis] = padding.extent;
    }
    return {op, {pad(node.input(0), starts, steps, shape, 0), node.input(1)}, node.type()};
  });
}

}  // namespace anygpu
