#include "arrays/core/donation.h"

#include <algorithm>

#include "arrays/core/runner.h"
#include "graph/primitives.h"
#include "support/vectors.h"

namespace ag {
namespace {

namespace op = anygpu::op;

// A kernel that also reads other elements of these could not overwrite them.
std::set<Value> read_through_views(const Values& nodes) {
  std::set<Value> viewed;
  for (const Value& node : nodes) {
    if (node.is<op::Map, op::Reduce, op::Product, op::Scatter>()) continue;
    viewed.insert(node.inputs().begin(), node.inputs().end());
  }
  return viewed;
}

}  // namespace

Values dying_inputs(const Values& nodes, const std::set<Value>& materialized) {
  const auto is_large = [](const Value& node) {
    return owns_its_memory(node) && node.size() >= kInPlaceElements;
  };
  if (std::ranges::none_of(nodes, is_large)) return {};
  const std::vector<uint64_t> ids = anygpu::map_to_vector(nodes, &Value::id);
  std::vector<int64_t> uses(nodes.size());
  std::vector<bool> survives(nodes.size());  // something outside the graph can still reach it
  Values dying;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Value& node = nodes[i];
    const bool is_reached = survives[i] || node.use_count() > uses[i] + 1;
    if (!is_reached && is_large(node)) dying.push_back(node);
    const bool keeps_inputs = is_reached && !materialized.contains(node);
    for (const Value& input : node.inputs()) {
      const size_t place = std::ranges::lower_bound(ids, input.id()) - ids.begin();
      ++uses[place];
      if (keeps_inputs) survives[place] = true;
    }
  }
  return dying;
}

std::map<Value, Value> find_donations(const Values& takers, const Values& dying) {
  if (dying.empty()) return {};
  const Values nodes = topological_order(takers);
  const std::set<Value> viewed = read_through_views(nodes);
  const std::set<Value> may_take(takers.begin(), takers.end());
  std::map<Value, Value> donors;  // the input of which each node is an updated version
  for (const Value& input : dying) donors[input] = input;
  std::map<Value, Value> donations;
  std::set<Value> taken;
  for (const Value& node : nodes) {
    for (const Value& input : node.inputs()) {
      const bool updates = input == base_of_scatter(node) || node.is<op::Reshape>() ||
                           (node.is<op::Map>() && !viewed.contains(input));
      if (updates && input.dtype() == node.dtype() && donors.contains(input)) {
        donors.emplace(node, donors.at(input));
      }
    }
    const auto donor = donors.find(node);
    if (donor != donors.end() && may_take.contains(node) && taken.insert(donor->second).second)
      donations.insert(*donor);
  }
  return donations;
}

}  // namespace ag
