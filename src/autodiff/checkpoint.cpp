#include "autodiff/checkpoint.h"

#include "autodiff/backward.h"
#include "autodiff/branches.h"

namespace anygpu {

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
    for (const Value& x : operands) copies[x] = Value(op::Barrier{}, {x}, x.type());
    for (const Value& node : nodes) {
      const OriginScope origin(node.origin());
      copies[node] = node.with_inputs(copies_of(node.inputs()));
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
