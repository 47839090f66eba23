#pragma once

#include <map>
#include <set>

#include "graph/value.h"

namespace anygpu {

// The targets, and those of `nodes` that depend on one differentiably. `nodes` are in topological
// order.
std::set<Value> dependents_of(const Values& targets, const Values& nodes);

// Accumulates each node's gradient (its adjoint) during the backward pass.
class GradientSums {
 public:
  void add(const Value& node, const Value& gradient);

  // Returns an empty Value for a node without a gradient.
  Value of(const Value& node) const;
  // A node without a gradient gets zeros.
  Values of_all(const Values& nodes) const;

  // Backpropagates through `nodes`, which are in topological order, as far as `targets`.
  void propagate(const Values& nodes, const Values& targets);

 private:
  std::map<Value, Value> sums_;
};

// Whether a node's gradient is wanted.
using Needs = std::function<bool(const Value&)>;

// The VJP rules. They return a gradient for each input, where a missing or empty entry means none.
// The first two take a node's own gradient, and the last the gradients of all results of one loop.
Values input_gradients(const Value& node, const Value& gradient, const Needs& needs);
Values attention_gradients(const Value& node, const Value& gradient, const Needs& needs);
Values scan_gradients(const Values& results, const GradientSums& sums);

}  // namespace anygpu
