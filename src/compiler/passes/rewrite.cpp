#include <algorithm>

#include "compiler/passes/passes.h"
#include "support/interruption.h"

namespace anygpu {

std::vector<Value> rewrite(const std::vector<Value>& outputs, const Rebuild& rebuild) {
  std::vector<uint64_t> ids;  // rising
  std::vector<Value> replacements;
  const auto replaced = [&](std::vector<Value> values) {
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

std::vector<Value> revise(const std::vector<Value>& outputs, const Rebuild& rebuild) {
  bool has_changed = false;
  return rewrite(outputs, [&](const Value& node, std::vector<Value> inputs) {
    const Value rebuilt = rebuild(node, std::move(inputs));
    has_changed = has_changed || !are_twins(rebuilt, node);
    return has_changed ? rebuilt : node;
  });
}

bool are_twins(const Value& a, const Value& b) {
  return a.inputs() == b.inputs() && a.op() == b.op() && a.type() == b.type();
}

}  // namespace anygpu
