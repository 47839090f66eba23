#include "graph/batching.h"

#include <algorithm>
#include <map>

#include "graph/primitives.h"

namespace anygpu {
namespace {

Shape after(int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Axes shifted(Axes axes) {
  for (int& axis : axes) ++axis;
  return axes;
}

Value repeated(const Value& x, int64_t count) {
  return broadcast_to(reshape(x, after(1, x.shape())), after(count, x.shape()));
}

// The op that does the same behind a new first axis.
struct Shift {
  using Result = std::optional<Op>;

  Result operator()(const op::Map& same) const { return same; }
  Result operator()(const op::Reshape& same) const { return same; }
  Result operator()(const op::Broadcast& same) const { return same; }
  Result operator()(const op::Check& same) const { return same; }
  Result operator()(const op::Flip& op) const { return op::Flip{shifted(op.axes)}; }
  Result operator()(const op::Concat& op) const { return op::Concat{op.axis + 1}; }
  Result operator()(const op::Gather& op) const { return op::Gather{op.axis + 1}; }

  Result operator()(const op::Transpose& op) const {
    Axes order = shifted(op.order);
    order.insert(order.begin(), 0);
    return op::Transpose{order};
  }

  Result operator()(const op::Slice& op) const {
    return op::Slice{after(0, op.starts), after(1, op.steps)};
  }

  Result operator()(const op::Pad& op) const {
    return op::Pad{after(0, op.starts), after(1, op.steps), op.value};
  }

  Result operator()(const op::Windows& op) const {
    return op::Windows{shifted(op.axes), op.windows, op.padding};
  }

  Result operator()(const op::OverlapAdd& op) const {
    return op::OverlapAdd{shifted(op.axes), op.windows};
  }

  Result operator()(const op::Reduce& op) const {
    return op::Reduce{op.reduction, shifted(op.axes)};
  }

  Result operator()(const op::Product& op) const {
    return op.kind == op::Product::Kind::matmul ? Result(op) : std::nullopt;
  }

  Result operator()(const auto& /*other*/) const { return std::nullopt; }
};

}  // namespace

std::optional<Values> batched(const Values& results, const Values& examples,
                              const Values& batches) {
  const int64_t count = batches.at(0).extent(0);
  std::map<Value, Value> batch_of;
  for (size_t i = 0; i < examples.size(); ++i) batch_of[examples[i]] = batches[i];
  const auto varies = [&](const Value& node) { return batch_of.contains(node); };
  const auto for_all = [&](Values values) {
    for (Value& x : values) x = varies(x) ? batch_of.at(x) : repeated(x, count);
    return values;
  };
  const Value oldest = std::ranges::min(examples);
  for (const Value& node : topological_order(results, [&](const Value& x) { return x < oldest; })) {
    if (varies(node) || std::ranges::none_of(node.inputs(), varies)) continue;
    const std::optional<Op> op = std::visit(Shift(), node.op());
    if (!op) return std::nullopt;
    batch_of[node] = {*op, for_all(node.inputs()), {after(count, node.shape()), node.dtype()}};
  }
  return for_all(results);
}

}  // namespace anygpu
