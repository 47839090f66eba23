#include "autodiff/residuals.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/vectors.h"

namespace anygpu {

Values BackwardGraph::residuals() const {
  const auto is_older = [&](const Value& node) { return node < first; };
  std::set<Value> varying(cotangents.begin(), cotangents.end());
  const auto varies = [&](const Value& node) { return varying.contains(node); };
  for (const Value& node : topological_order(gradients, is_older)) {
    if (std::ranges::any_of(node.inputs(), varies)) varying.insert(node);
  }

  std::set<Value> found;
  topological_order(gradients, [&](const Value& node) {
    if (is_older(node)) return true;
    if (varies(node) || !node.is<op::Attention, op::Product, op::Reduce, op::Scan>()) return false;
    found.insert(node);
    return true;
  });
  return {found.begin(), found.end()};
}

Values BackwardGraph::gradients_from(const Values& saved) const {
  const Values own = residuals();
  if (!std::ranges::equal(own, saved, {}, &Value::type, &Value::type))
    fail("gradient: the saved tensors are not those of this function");
  std::map<Value, Value> replacements;
  for (size_t i = 0; i < own.size(); ++i) replacements[own[i]] = saved[i];
  const auto replaced = [&](const Value& node) {
    const auto found = replacements.find(node);
    return found != replacements.end() ? found->second : node;
  };
  const auto is_given = [&](const Value& node) { return node < first || replaced(node) != node; };
  for (const Value& node : topological_order(gradients, is_given)) {
    Values inputs = map_to_vector(node.inputs(), replaced);
    if (inputs != node.inputs()) replacements[node] = node.with_inputs(std::move(inputs));
  }
  return map_to_vector(gradients, replaced);
}

}  // namespace anygpu
