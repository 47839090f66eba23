#pragma once

#include <map>

#include "graph/value.h"

namespace anygpu {

// The gradient of each node that has one.
class GradientSums {
 public:
  void add(const Value& node, const Value& gradient);

  // Empty for a node without one.
  Value of(const Value& node) const;

  // Passes the sums back through `nodes`, which are oldest first, towards `targets`.
  void propagate(const std::vector<Value>& nodes, const std::vector<Value>& targets);

 private:
  std::map<Value, Value> sums_;
};

}  // namespace anygpu
