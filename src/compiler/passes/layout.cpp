// Layout assignment by sinking transposes. Every node is rebuilt as a transpose of a node that is
// computed in memory order. Its consumers look through that transpose, so transposes move towards
// the outputs until they cancel.
#include <algorithm>

#include "compiler/fusion/materialization.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

// The axes of x from major to minor, that is, by descending stride.
Axes memory_order(const Value& x) {
  const auto* view = x.as<op::Transpose>();
  return view != nullptr ? inverse(view->order) : all_axes(x.rank());
}

Value arranged(const Value& x, const Axes& order) {
  const auto* view = x.as<op::Transpose>();
  return view != nullptr ? transpose(x.input(0), permuted(view->order, order))
                         : transpose(x, order);
}

Axes long_axes(const Shape& shape) {
  Axes axes = all_axes(static_cast<int>(shape.size()));
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

// A reshape that only adds or drops unit axes keeps the order of the others.
Value rebuild_reshape(const Value& x, const Shape& shape) {
  const Axes before = long_axes(x.shape());
  const Axes after = long_axes(shape);
  if (permuted(x.shape(), before) != permuted(shape, after)) return reshape(x, shape);
  Axes order = all_axes(static_cast<int>(shape.size()));
  auto place = after.begin();
  for (const int axis : memory_order(x)) {
    const auto found = std::find(before.begin(), before.end(), axis);
    if (found != before.end()) order[*place++] = after[found - before.begin()];
  }
  return transpose(reshape(arranged(x, memory_order(x)), permuted(shape, order)), inverse(order));
}

Axes with_taps(Axes order, size_t rank) {
  while (order.size() < rank) order.push_back(static_cast<int>(order.size()));
  return order;
}

// The same op for operands whose axes are arranged in `order`.
Op arranged_op(Op op, const Axes& order) {
  const Axes place_of = inverse(order);
  std::visit(
      [&](auto& kind) {
        if constexpr (requires { kind.axis; }) kind.axis = place_of[kind.axis];
        if constexpr (requires { kind.axes; }) kind.axes = permuted(place_of, kind.axes);
        if constexpr (requires { kind.starts; }) {
          kind.starts = permuted(kind.starts, order);
          kind.steps = permuted(kind.steps, order);
        }
      },
      op);
  if (auto* reduce = std::get_if<op::Reduce>(&op)) std::ranges::sort(reduce->axes);
  return op;
}

class LayoutAssigner {
 public:
  Value rebuild(const Value& node, Values inputs) {
    note_weight(node);
    if (const auto* view = node.as<op::Transpose>()) return arranged(inputs[0], view->order);
    if (node.is<op::Reshape>()) return rebuild_reshape(inputs[0], node.shape());
    if (inputs.empty() || node.is<op::Product>() || stands_alone(node))
      return node.with_inputs(inputs);

    // Axes of taps stay last.
    const int rank = std::min(node.rank(), inputs[0].rank());
    Axes order = preferred_order(node, inputs);
    std::erase_if(order, [&](int axis) { return axis >= rank; });
    for (Value& input : inputs) input = arranged(input, with_taps(order, input.rank()));
    order = with_taps(order, node.rank());
    const Value result(arranged_op(node.op(), order), std::move(inputs),
                       {permuted(node.shape(), order), node.dtype()});
    return transpose(result, inverse(order));
  }

 private:
  // An estimate of how many elements a node reads from memory.
  int64_t weight(const Value& node) const {
    return node.is<op::Input>() ? node.size() : weights_.at(node);
  }

  void note_weight(const Value& node) {
    int64_t heaviest = 0;
    for (const Value& input : node.inputs()) heaviest = std::max(heaviest, weight(input));
    const bool grows = node.is<op::Product, op::Concat, op::OverlapAdd>() || stands_alone(node);
    weights_[node] = grows ? node.size() : std::min(heaviest, node.size());
  }

  // The layout of the heaviest input. On a tie, a layout that a convolution has asked for wins.
  Axes preferred_order(const Value& node, const Values& inputs) const {
    size_t best = 0;
    const auto claim = [&](size_t i) {
      return std::pair(weight(node.input(i)), inputs[i].is<op::Transpose>());
    };
    for (size_t i = 1; i < inputs.size(); ++i) {
      if (claim(i) > claim(best)) best = i;
    }
    return memory_order(inputs[best]);
  }

  std::map<Value, int64_t> weights_;
};

}  // namespace

Values choose_layouts(const Values& outputs) {
  LayoutAssigner assigner;
  return rewrite(outputs, [&](const Value& node, Values inputs) {
    return assigner.rebuild(node, std::move(inputs));
  });
}

}  // namespace anygpu
