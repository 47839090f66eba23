#include <algorithm>
#include <span>

#include "compiler/passes/passes.h"
#include "support/interruption.h"

namespace anygpu {
namespace {

// The first of `nodes` have their `replacements` already.
Values rewrite_rest(const Values& outputs, const Values& nodes, Values replacements,
                    const Rebuild& rebuild) {
  const std::vector<uint64_t> ids = map_to_vector(nodes, &Value::id);  // rising
  const auto replaced = [&](const Values& values) {
    return map_to_vector(values, [&](const Value& value) {
      return replacements[std::ranges::lower_bound(ids, value.id()) - ids.begin()];
    });
  };
  replacements.reserve(nodes.size());
  for (const Value& node : std::span(nodes).subspan(replacements.size())) {
    allow_interruption();
    const OriginScope origin(node.origin());
    replacements.push_back(node.is<op::Input>() ? node : rebuild(node, replaced(node.inputs())));
  }
  return replaced(outputs);
}

}  // namespace

Values rewrite(const Values& outputs, const Rebuild& rebuild) {
  return rewrite_rest(outputs, topological_order(outputs), {}, rebuild);
}

Values revise(const Values& outputs, const std::function<Value(const Value& node)>& replace) {
  allow_interruption();
  const Values nodes = topological_order(outputs);
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    if (node->is<op::Input>()) continue;
    Value first;
    {
      const OriginScope origin(node->origin());
      first = replace(*node);
    }
    if (first == *node || are_equivalent(first, *node)) continue;
    return rewrite_rest(outputs, nodes, concatenated(Values(nodes.begin(), node), {first}),
                        [&](const Value& later, Values inputs) {
                          return replace(later.with_inputs(std::move(inputs)));
                        });
  }
  return outputs;
}

bool are_equivalent(const Value& a, const Value& b) {
  return a.inputs() == b.inputs() && a.op() == b.op() && a.type() == b.type();
}

}  // namespace anygpu
