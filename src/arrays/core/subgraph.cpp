#include "arrays/core/subgraph.h"

#include <algorithm>

#include "arrays/core/graph_key.h"
#include "compiler/passes/passes.h"

namespace anygpu {

Subgraph::Subgraph(Values its_parameters, Values its_outputs)
    : parameters(std::move(its_parameters)), outputs(std::move(its_outputs)) {
  const std::set<Value> given(parameters.begin(), parameters.end());
  nodes = topological_order(outputs, [&](const Value& node) { return given.contains(node); });
  std::ranges::copy_if(nodes, std::back_inserter(numbers), ag::content_of<ag::HostScalar>);
  key = ag::key_of(nodes, outputs, parameters);
}

Values Subgraph::copy(const Values& arguments, Values& copied_numbers) const {
  std::map<Value, Value> copies;
  for (size_t i = 0; i < parameters.size(); ++i) copies[parameters[i]] = arguments[i];
  const auto copy_of = [&](const Value& node) { return copies.at(node); };
  for (const Value& node : nodes) {
    const OriginScope origin(node.origin());
    copies[node] = node.with_inputs(map_to_vector(node.inputs(), copy_of));
  }
  std::ranges::transform(numbers, std::back_inserter(copied_numbers), copy_of);
  return map_to_vector(outputs, copy_of);
}

}  // namespace anygpu

namespace ag {

Values expand_inlined(const Values& outputs, Values& copied_numbers) {
  std::map<Value, Values> results;  // of the calls that have several
  return rewrite(outputs, [&](const Value& node, Values inputs) {
    if (const auto* result = node.as<anygpu::op::InlinedResult>())
      return results.at(inputs[0])[result->index];
    const auto* call = node.as<anygpu::op::Inlined>();
    if (call == nullptr) return node.with_inputs(std::move(inputs));
    Values copies = call->graph->copy(inputs, copied_numbers);
    if (copies.size() == 1) return copies[0];
    results[node] = std::move(copies);
    return node;
  });
}

}  // namespace ag
