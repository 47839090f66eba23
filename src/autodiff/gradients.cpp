#include "autodiff/gradients.h"

#include <algorithm>
#include <set>

#include "autodiff/rules.h"
#include "graph/operators.h"
#include "support/error.h"

namespace anygpu {
namespace {

// The nodes through which a gradient can reach a target.
std::set<Value> dependents_of(const std::vector<Value>& targets, const std::vector<Value>& nodes) {
  std::set<Value> dependents(targets.begin(), targets.end());
  const auto depends = [&](const Value& node) { return dependents.contains(node); };
  for (const Value& node : nodes) {
    if (is_float(node.dtype()) &&
        std::any_of(node.inputs().begin(), node.inputs().end(), depends)) {
      dependents.insert(node);
    }
  }
  return dependents;
}

void accumulate(std::map<Value, Value>& sums, const Value& node, const Value& gradient) {
  if (gradient.type() != node.type()) {
    fail("gradient: {} of type {} was given a gradient of type {}", name_of(node.op()),
         to_string(node.type()), to_string(gradient.type()));
  }
  Value& sum = sums[node];
  sum = sum ? sum + gradient : gradient;
}

}  // namespace

std::vector<Value> vjp(const std::vector<Value>& outputs, const std::vector<Value>& weights,
                       const std::vector<Value>& targets) {
  if (outputs.size() != weights.size()) fail("gradient: needs one weight per output");
  for (const Value& target : targets) {
    if (!is_float(target.dtype())) fail("gradient: {} is not a float", to_string(target.type()));
  }
  const std::vector<Value> nodes = topological_order(outputs);
  const std::set<Value> dependents = dependents_of(targets, nodes);

  std::map<Value, Value> sums;
  for (size_t i = 0; i < outputs.size(); ++i) accumulate(sums, outputs[i], weights[i]);
  for (size_t position = nodes.size(); position-- > 0;) {
    const Value& node = nodes[position];
    if (!sums.contains(node) || !dependents.contains(node)) continue;
    const OriginScope origin(node.origin());
    const std::vector<Value> parts = input_gradients(node, sums.at(node));
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] && dependents.contains(node.input(i))) {
        accumulate(sums, node.input(i), parts[i]);
      }
    }
  }

  std::vector<Value> result;
  result.reserve(targets.size());
  for (const Value& target : targets) {
    result.push_back(sums.contains(target) ? sums.at(target) : zeros_like(target));
  }
  return result;
}

std::vector<Value> gradients(const Value& loss, const std::vector<Value>& targets) {
  if (loss.size() != 1) fail("gradient: the loss has shape {}", to_string(loss.shape()));
  return vjp({loss}, {full(loss.shape(), 1, loss.dtype())}, targets);
}

}  // namespace anygpu
