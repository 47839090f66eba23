#include "autodiff/checkpoint.h"

#include "autodiff/backward.h"
#include "autodiff/branches.h"
#include "graph/scan.h"

namespace anygpu {
namespace {

// A loop's step refers to the values that it captures, so those cannot be replaced by copies.
std::set<Value> needed_by_steps(const Values& nodes) {
  std::set<Value> needed;
  for (const Value& node : Values(nodes.rbegin(), nodes.rend())) {
    const auto* scan = node.as<op::Scan>();
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (needed.contains(node) || (scan != nullptr && scan->loop->is_captured(i))) {
        needed.insert(node.input(i));
      }
    }
  }
  return needed;
}

}  // namespace

Values checkpoint(const Values& results, const Value& start) {
  const auto is_given = [&](const Value& x) { return x <= start || x.is<op::Input>(); };
  const Values nodes = topological_order(results, is_given);
  std::set<Value> given;
  for (const Value& node : nodes) {
    std::ranges::copy_if(node.inputs(), std::inserter(given, given.end()), is_given);
  }
  std::ranges::copy_if(results, std::inserter(given, given.end()), is_given);
  const Values operands(given.begin(), given.end());

  return with_joint_gradient(results, operands, [=](const Values& gradients) {
    std::map<Value, Value> copies;
    const auto copies_of = [&](const Values& originals) {
      return map_to_vector(originals, [&](const Value& x) { return copies.at(x); });
    };
    for (const Value& x : needed_by_steps(nodes)) copies[x] = x;
    for (const Value& x : operands) copies.emplace(x, Value(op::Barrier{}, {x}, x.type()));
    for (const Value& node : nodes) {
      const OriginScope origin(node.origin());
      if (!copies.contains(node)) copies[node] = node.with_inputs(copies_of(node.inputs()));
    }
    GradientSums sums;
    const Values outputs = copies_of(results);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (is_inexact(outputs[i].dtype())) sums.add(outputs[i], gradients[i]);
    }
    const Values targets = copies_of(operands);
    sums.propagate(copies_of(nodes), targets);
    return map_to_vector(targets, [&](const Value& x) { return sums.of(x); });
  });
}

}  // namespace anygpu
