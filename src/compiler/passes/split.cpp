#include "compiler/fusion/lowering.h"
#include "compiler/fusion/products.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

// With more partial results than this, their reduction is split again.
constexpr int64_t kLongestJoin = 2048;

Value split_reduction(const Value& node, const Target& target);

template <typename Kind>
Value in_parts(const Value& node, int64_t splits, Reduction join, const Target& target) {
  if (splits <= 1) return node;
  Kind op = *node.as<Kind>();
  op.splits = splits;
  const Shape shape = concatenated({splits}, node.shape());
  const Value joined = reduce(join, Value(op, node.inputs(), {shape, node.dtype()}), {0});
  return reshape(splits > kLongestJoin ? split_reduction(joined, target) : joined, node.shape());
}

Value split_reduction(const Value& node, const Target& target) {
  return in_parts<op::Reduce>(node, target.splits(reduce_shape(node)), reduction_of(node), target);
}

}  // namespace

Values split_long_sums(const Values& outputs, const Target& target) {
  return revise(outputs, [&](const Value& node) {
    if (node.is<op::Product>()) {
      return in_parts<op::Product>(node, target.splits(product_shape(node)), Reduction::sum,
                                   target);
    }
    return node.is<op::Reduce>() && is_anchor(node) ? split_reduction(node, target) : node;
  });
}

}  // namespace anygpu
