#pragma once

#include <set>

#include "graph/value.h"

namespace anygpu {

// Chooses the materialized nodes, each of which is computed once, by one kernel. All other nodes
// are inlined, and so recomputed wherever they are used.
std::set<Value> choose_materialized(const Values& outputs);

// Whether this node's kernel cannot fuse with any other work.
inline bool stands_alone(const Value& node) {
  return node.is<op::Scan, op::Call, op::Scatter, op::RadixHistogram>();
}

inline bool is_cast(const Value& node) {
  return node.op() == Op(op::Map{ScalarOp::cast});
}

}  // namespace anygpu
