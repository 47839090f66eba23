#pragma once

#include <set>

#include "graph/value.h"

namespace anygpu {

// The nodes that are computed once, by one kernel. All others are computed wherever they are used.
std::set<Value> choose_materialized(const std::vector<Value>& outputs);

// Whether no other work can join the kernel of this root.
inline bool stands_alone(const Value& root) {
  return root.is<op::Scan, op::Call, op::Scatter, op::RadixHistogram>();
}

inline bool is_cast(const Value& node) {
  return node.op() == Op(op::Map{ScalarOp::cast});
}

}  // namespace anygpu
