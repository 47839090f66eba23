#include "arrays/core/donation.h"

#include <algorithm>

#include "arrays/core/runner.h"
#include "graph/primitives.h"
#include "support/vectors.h"

namespace ag {
namespace {

namespace op = anygpu::op;

struct Facts {
  int64_t uses = 0;
  bool survives = false;   // something outside the graph can still reach it when that has run
  bool is_viewed = false;  // a kernel that also reads other elements could not overwrite it
  bool is_taken = false;
  std::optional<size_t> donor;  // the input of which it is an updated version
};

}  // namespace

std::map<Value, Value> find_donations(const Values& nodes, const std::set<Value>& materialized) {
  const auto is_large = [](const Value& node) {
    return owns_its_memory(node) && node.size() >= kInPlaceElements;
  };
  if (std::ranges::none_of(nodes, is_large)) return {};
  const std::vector<uint64_t> ids = anygpu::map_to_vector(nodes, &Value::id);
  std::vector<Facts> facts(nodes.size());
  const auto facts_of = [&](const Value& node) -> Facts& {
    return facts[std::ranges::lower_bound(ids, node.id()) - ids.begin()];
  };
  for (size_t i = nodes.size(); i-- > 0;) {
    const Value& node = nodes[i];
    facts[i].survives |= node.use_count() > facts[i].uses + 1;
    const bool keeps_inputs = facts[i].survives && !materialized.contains(node);
    for (const Value& input : node.inputs()) {
      Facts& of_input = facts_of(input);
      ++of_input.uses;
      of_input.survives |= keeps_inputs;
      of_input.is_viewed |= !node.is<op::Map, op::Reduce, op::Product, op::Scatter>();
    }
  }

  std::map<Value, Value> donations;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Value& node = nodes[i];
    std::optional<size_t>& donor = facts[i].donor;
    if (!facts[i].survives && is_large(node)) donor = i;
    for (const Value& input : node.inputs()) {
      if (donor || input.dtype() != node.dtype()) continue;
      const Facts& of_input = facts_of(input);
      const bool updates = input == base_of_scatter(node) || node.is<op::Reshape>() ||
                           (node.is<op::Map>() && !of_input.is_viewed);
      if (updates) donor = of_input.donor;
    }
    if (donor && materialized.contains(node) && !std::exchange(facts[*donor].is_taken, true))
      donations.emplace(node, nodes[*donor]);
  }
  return donations;
}

}  // namespace ag
