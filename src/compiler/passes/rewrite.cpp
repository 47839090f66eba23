#include <algorithm>

#include "compiler/passes/passes.h"
#include "support/interruption.h"

namespace anygpu {

Values rewrite(const Values& outputs, const Rebuild& rebuild) {
  std::vector<uint64_t> ids;  // rising
  Values replacements;
  const auto replaced = [&](Values values) {
    for (Value& value : values) {
      value = replacements[std::ranges::lower_bound(ids, value.id()) - ids.begin()];
    }
    return values;
  };
  for (const Value& node : topological_order(outputs)) {
    allow_interruption();
    const OriginScope origin(node.origin());
    replacements.push_back(node.is<op::Input>() ? node : rebuild(node, replaced(node.inputs())));
    ids.push_back(node.id());
  }
  return replaced(outputs);
}

Values revise(const Values& outputs, const std::function<Value(const Value& node)>& replace) {
  bool has_changed = false;
  return rewrite(outputs, [&](const Value& node, Values inputs) {
    const Value rebuilt = replace(has_changed ? node.with_inputs(std::move(inputs)) : node);
    has_changed = has_changed || (rebuilt != node && !are_equivalent(rebuilt, node));
    return has_changed ? rebuilt : node;
  });
}

bool are_equivalent(const Value& a, const Value& b) {
  return a.inputs() == b.inputs() && a.op() == b.op() && a.type() == b.type();
}

}  // namespace anygpu
