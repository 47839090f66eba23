// Finds pooling and depthwise convolutions for a device that interprets its kernels, and would take
// a pass over its registers for every tap. Layouts are assigned by now, so channels are last.
#include <algorithm>

#include "compiler/fusion/materialization.h"
#include "compiler/ir/taps.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "support/integers.h"

namespace anygpu {
namespace {

using StencilKind = op::Stencil::Kind;

// A stencil adds its taps one by one, and longer sums would lose accuracy.
constexpr int64_t kMostSerialTaps = 2048;

// A part of a filter gradient has about this many terms in all channels, which stay in the cache.
constexpr int64_t kTermsPerPart = 1 << 15;

Shape tap_shape(const std::vector<Window>& windows) {
  return map_to_vector(windows, &Window::size);
}

bool is_map_of(const Value& node, ScalarOp op) {
  return node.op() == Op(op::Map{op});
}

bool is_fill_of(const Value& node, double value) {
  return node.op() == Op(op::Fill{value});
}

// Whether the windows slide along neighbouring axes, behind which there are some channels.
bool suits_stencil(const Value& images, const Axes& axes, const std::vector<Window>& windows) {
  for (int i = 1; i < std::ssize(axes); ++i) {
    if (axes[i] != axes[0] + i) return false;
  }
  return images.dtype() == DType::float32 && !axes.empty() &&
         element_count(images.shape(), axes.back() + 1, images.rank()) > 1 &&
         element_count(tap_shape(windows)) <= kMostSerialTaps;
}

// [batch, space..., channels]
Shape as_images(const Shape& shape, const Axes& axes) {
  const int64_t channels = element_count(shape, axes.back() + 1, static_cast<int>(shape.size()));
  return concatenated(concatenated({element_count(shape, 0, axes[0])}, permuted(shape, axes)),
                      {channels});
}

Value stencil_for(const Value& node, op::Stencil op, const Axes& axes, Values inputs) {
  for (Value& input : inputs) input = reshape(input, as_images(input.shape(), axes));
  const Value result(std::move(op), inputs, {as_images(node.shape(), axes), node.dtype()});
  return reshape(result, node.shape());
}

// The shape of a tensor of windows, with one tap on each of its last `tap_axes` axes.
Shape with_one_tap(Shape shape, size_t tap_axes) {
  std::fill(shape.end() - static_cast<ptrdiff_t>(tap_axes), shape.end(), 1);
  return shape;
}

// Layout assignment leaves such transposes behind a broadcast.
bool is_transpose_beside_taps(const Value& node, size_t tap_axes) {
  const auto* op = node.as<op::Transpose>();
  const Axes same = all_axes(node.rank());
  return op != nullptr && std::equal(same.end() - static_cast<ptrdiff_t>(tap_axes), same.end(),
                                     op->order.end() - static_cast<ptrdiff_t>(tap_axes));
}

// The value that all taps of a window share. Empty if they may differ.
Value shared_by_taps(const Value& taps, size_t tap_axes) {
  if (is_transpose_beside_taps(taps, tap_axes)) {
    const Value inner = shared_by_taps(taps.input(0), tap_axes);
    return inner ? transpose(inner, taps.as<op::Transpose>()->order) : inner;
  }
  if (!taps.is<op::Broadcast>()) return {};
  const Value& source = taps.input(0);
  if (source.shape() != with_one_tap(source.shape(), tap_axes)) return {};
  return broadcast_to(source, with_one_tap(taps.shape(), tap_axes));
}

// Whether each tap is its own number within its window, as a byte.
bool are_tap_numbers(Value taps, const std::vector<Window>& windows) {
  while (is_transpose_beside_taps(taps, windows.size())) taps = Value(taps.input(0));
  if (!taps.is<op::Broadcast>() || taps.dtype() != DType::uint8) return false;
  Value numbers = taps.input(0);
  const Shape one_window = concatenated(Shape(taps.rank() - windows.size(), 1), tap_shape(windows));
  if (numbers.shape() != one_window || numbers.size() > UINT8_MAX) return false;
  while (numbers.is<op::Reshape>() ||
         (is_map_of(numbers, ScalarOp::cast) && numbers.dtype() == DType::uint8)) {
    numbers = Value(numbers.input(0));
  }
  return numbers.is<op::Iota>() && numbers.rank() == 1;
}

// The windows of `taps`, if a stencil can reduce them to `node` and skip their padding.
const op::Windows* reducible_windows(const Value& node, const Value& taps, Reduction reduction) {
  const auto* op = taps.as<op::Windows>();
  const bool suits = op != nullptr && suits_stencil(taps.input(0), op->axes, op->windows) &&
                     node.shape() == with_one_tap(taps.shape(), op->axes.size()) &&
                     op->padding.value == identity_of(reduction, taps.dtype());
  return suits ? op : nullptr;
}

Value as_pooling(const Value& node, Reduction reduction) {
  const Value& taps = node.input(0);
  const op::Windows* op = reducible_windows(node, taps, reduction);
  if (op == nullptr) return node;
  const StencilKind kind = reduction == Reduction::sum ? StencilKind::sum : StencilKind::max;
  return stencil_for(node, {kind, op->windows}, op->axes, taps.inputs());
}

// Matches the winners of max_pool(): min(where(taps == maxima, numbers, last)).
Value as_argmax(const Value& node) {
  const Value& choice = node.input(0);
  if (!is_map_of(choice, ScalarOp::select) || !is_map_of(choice.input(0), ScalarOp::equal)) {
    return node;
  }
  const Value& taps = choice.input(0).input(0);
  const op::Windows* op = reducible_windows(node, taps, Reduction::max);
  if (op == nullptr || !are_tap_numbers(choice.input(1), op->windows) ||
      !is_fill_of(choice.input(2),
                  static_cast<double>(element_count(tap_shape(op->windows)) - 1))) {
    return node;
  }
  // The maxima are a stencil by now.
  const Value shared = shared_by_taps(choice.input(0).input(1), op->axes.size());
  if (!shared) return node;
  const Value maxima = behind_reshapes(shared);
  if (maxima.op() != Op(op::Stencil{StencilKind::max, op->windows}) ||
      maxima.input(0).shape() != as_images(taps.input(0).shape(), op->axes) ||
      behind_reshapes(maxima.input(0)) != behind_reshapes(taps.input(0))) {
    return node;
  }
  return stencil_for(node, {StencilKind::argmax, op->windows}, op->axes, taps.inputs());
}

// Matches the gradients of sum_pool(), and of max_pool(): where(numbers == winners, gradient, 0).
Value as_pooling_gradient(const Value& node) {
  const auto& [axes, windows] = *node.as<op::OverlapAdd>();
  // Without overlaps it is a view, which its readers fuse.
  const bool overlaps = element_count(map_to_vector(windows, taps_per_element)) > 1;
  if (!overlaps || !suits_stencil(node, axes, windows)) return node;
  const Value& taps = node.input(0);
  if (const Value gradient = shared_by_taps(taps, axes.size())) {
    return stencil_for(node, {StencilKind::sum, windows, true}, axes, {gradient});
  }
  if (!is_map_of(taps, ScalarOp::select) || !is_map_of(taps.input(0), ScalarOp::equal) ||
      !is_fill_of(taps.input(2), 0) || !are_tap_numbers(taps.input(0).input(0), windows)) {
    return node;
  }
  const Value gradient = shared_by_taps(taps.input(1), axes.size());
  const Value winners = shared_by_taps(taps.input(0).input(1), axes.size());
  if (!gradient || !winners) return node;
  return stencil_for(node, {StencilKind::routed_sum, windows, true}, axes, {gradient, winners});
}

Value as_filter_gradient(const Value& node, const std::vector<Window>& windows) {
  const Value& gradient = node.input(1);
  const int64_t channels = gradient.extent(-1);
  const int64_t length = gradient.extent(-2);
  if (length > kMostSerialTaps) return node;
  // The partial sums must be much smaller than the gradient.
  const int64_t pixels = std::max(kTermsPerPart / channels, 8 * node.size() / channels);
  const int64_t rows_per_part = std::max<int64_t>(std::min(pixels, kMostSerialTaps) / length, 1);
  const int64_t parts = ceil_div(gradient.size() / channels / length, rows_per_part);
  const Shape shape = concatenated(concatenated({parts}, tap_shape(windows)), {channels});
  const Value sums(op::Stencil{StencilKind::filter_gradient, windows}, node.inputs(), {shape});
  return reshape(reduce(Reduction::sum, sums, {0}), node.shape());
}

Value as_depthwise(const Value& node) {
  using enum op::Product::Kind;
  const auto& op = *node.as<op::Product>();
  if (op.windows.empty() || node.dtype() != DType::float32 ||
      node.input(0).dtype() != DType::float32 ||
      element_count(tap_shape(op.windows)) > kMostSerialTaps) {
    return node;
  }
  if (op.kind == filter_gradient) return as_filter_gradient(node, op.windows);
  return {op::Stencil{StencilKind::weighted_sum, op.windows, op.kind == input_gradient},
          node.inputs(), node.type()};
}

}  // namespace

Values use_stencils(const Values& outputs) {
  return revise(outputs, [](const Value& node) {
    if (is_depthwise(node)) return as_depthwise(node);
    if (node.is<op::OverlapAdd>()) return as_pooling_gradient(node);
    const auto* op = node.as<op::Reduce>();
    if (op == nullptr) return node;
    return op->reduction == Reduction::min ? as_argmax(node) : as_pooling(node, op->reduction);
  });
}

}  // namespace anygpu
