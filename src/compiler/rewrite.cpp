#include "compiler/passes.h"

namespace anygpu {

std::vector<Value> rewrite(const std::vector<Value>& outputs, const Rebuild& rebuild) {
  std::map<Value, Value> replacements;
  const auto replaced = [&](std::vector<Value> values) {
    for (Value& value : values) value = replacements.at(value);
    return values;
  };
  for (const Value& node : topological_order(outputs)) {
    const OriginScope origin(node.origin());
    replacements[node] = node.is<op::Input>() ? node : rebuild(node, replaced(node.inputs()));
  }
  return replaced(outputs);
}

}  // namespace anygpu
