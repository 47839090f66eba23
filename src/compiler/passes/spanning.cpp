// A filter that spans a whole axis, as over the embeddings of a text, has one position there. Its
// input gradient would still try every tap for every element, and find all but one outside. This
// pass treats such an axis as more channels.
#include "compiler/passes/passes.h"
#include "ops/arrays.h"

namespace anygpu {
namespace {

bool spans(const Window& window, int64_t extent) {
  return extent > 1 && window == Window{extent, window.stride};
}

Value folded(const Value& node) {
  const auto* given = node.as<op::Product>();
  if (given == nullptr || given->kind != op::Product::Kind::input_gradient || given->groups != 1) {
    return node;
  }
  const int last = node.rank() - 2;  // the last spatial axis of the images
  for (int axis = last; axis > 0; --axis) {
    const int64_t taps = node.extent(axis);
    if (!spans(given->windows[axis - 1], taps)) continue;
    const int64_t channels = taps * node.extent(-1);
    const Value& filters = node.inputs()[1];
    const Value wide =
        reshape(move_axis(filters, axis - 1, last - 1),
                with_extent(with_extent(filters.shape(), axis - 1, 1), -2, channels));
    op::Product op = *given;
    op.windows[axis - 1] = {};
    const Shape shape = with_extent(with_extent(node.shape(), axis, 1), -1, channels);
    const Value result = folded(Value(op, {node.inputs()[0], wide}, {shape, node.dtype()}));
    return move_axis(reshape(result, move_axis(node, axis, last).shape()), last, axis);
  }
  return node;
}

}  // namespace

Values fold_spanned_axes(const Values& outputs) {
  return revise(outputs, folded);
}

}  // namespace anygpu
