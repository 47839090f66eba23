#pragma once

#include <map>
#include <set>

#include "graph/value.h"

namespace anygpu {

// The targets, and those of `nodes` through which a gradient can reach one. Nodes are oldest first.
std::set<Value> dependents_of(const std::vector<Value>& targets, const std::vector<Value>& nodes);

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
