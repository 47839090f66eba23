#pragma once

#include <set>

#include "compiler/ir/target.h"
#include "graph/value.h"

namespace anygpu {

// Chooses the materialized nodes, each of which is computed once, by one kernel. All other nodes
// are inlined, and so recomputed wherever they are used.
std::set<Value> choose_materialized(const Values& outputs, const Target& target);

// Whether this node's kernel cannot fuse with any other work.
inline bool stands_alone(const Value& node) {
  return node.is<op::Scan, op::Call, op::Attention, op::Scatter, op::RadixHistogram>();
}

// A view that has each of its elements in its input.
inline bool is_plain_view(const Value& node) {
  return node.is<op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::Barrier>();
}

// The node that has the same elements in the same order.
inline Value behind_reshapes(Value node) {
  while (node.is<op::Reshape, op::Barrier>()) node = Value(node.input(0));
  return node;
}

inline bool is_cast(const Value& node) {
  const auto* map = node.as<op::Map>();
  return map != nullptr && map->op == ScalarOp::cast;
}

}  // namespace anygpu
