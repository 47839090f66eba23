#include "compiler/lowering.h"
#include "compiler/passes.h"
#include "compiler/products.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

template <typename Kind>
Value in_parts(const Value& node, int64_t splits, Reduction join) {
  if (splits <= 1) return node;
  Kind op = *node.as<Kind>();
  op.splits = splits;
  Shape shape = node.shape();
  shape.insert(shape.begin(), splits);
  return reshape(reduce(join, Value(op, node.inputs(), {shape, node.dtype()}), {0}), node.shape());
}

}  // namespace

std::vector<Value> split_long_sums(const std::vector<Value>& outputs, const Target& target) {
  return revise(outputs, [&](const Value& old, std::vector<Value> inputs) {
    Value node(old.op(), std::move(inputs), old.type());
    if (node.is<op::Product>()) {
      return in_parts<op::Product>(node, target.splits(product_shape(node)), Reduction::sum);
    }
    if (node.is<op::Reduce>() && is_anchor(node)) {
      return in_parts<op::Reduce>(node, target.splits(reduce_shape(node)), reduction_of(node));
    }
    return node;
  });
}

}  // namespace anygpu
