#include "graph/batching.h"

#include <algorithm>
#include <map>

#include "graph/primitives.h"

namespace anygpu {

Value repeated(const Value& x, int64_t count) {
  return broadcast_to(reshape(x, concatenated({1}, x.shape())), concatenated({count}, x.shape()));
}

bool takes_batch_axis(const Value& node) {
  if (const auto* product = node.as<op::Product>())
    return product->kind == op::Product::Kind::matmul;
  return node.is<op::Map, op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::Flip, op::Pad,
                 op::Concat, op::Gather, op::Windows, op::OverlapAdd, op::Reduce, op::Barrier,
                 op::Check>();
}

Op with_batch_axis(Op op) {
  const auto shifted = [](const Axes& axes) {
    return map_to_vector(axes, [](int axis) { return axis + 1; });
  };
  const auto shift = [&](auto& kind) {
    if constexpr (requires { kind.axis; }) ++kind.axis;
    if constexpr (requires { kind.axes; }) kind.axes = shifted(kind.axes);
    if constexpr (requires { kind.order; }) kind.order = concatenated({0}, shifted(kind.order));
    if constexpr (requires { kind.starts; }) kind.starts = concatenated({0}, kind.starts);
    if constexpr (requires { kind.steps; }) kind.steps = concatenated({1}, kind.steps);
  };
  std::visit(shift, op);
  return op;
}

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
    if (!takes_batch_axis(node)) return std::nullopt;
    const TensorType type{concatenated({count}, node.shape()), node.dtype()};
    batch_of[node] = {with_batch_axis(node.op()), for_all(node.inputs()), type};
  }
  return for_all(results);
}

}  // namespace anygpu
