#include "arrays/core/donation.h"

#include <algorithm>

#include "arrays/core/runner.h"
#include "graph/primitives.h"

namespace ag {
namespace {

namespace op = anygpu::op;

using Ids = std::set<uint64_t>;

// The nodes that something outside the graph can still reach when it has run.
Ids surviving_nodes(const Values& nodes, const std::set<Value>& materialized) {
  std::map<uint64_t, int64_t> uses;
  Ids surviving;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Value& node = nodes[i];
    if (node.use_count() > uses[node.id()] + 1) surviving.insert(node.id());
    const bool keeps_inputs = surviving.contains(node.id()) && !materialized.contains(node);
    for (const Value& input : node.inputs()) {
      ++uses[input.id()];
      if (keeps_inputs) surviving.insert(input.id());
    }
  }
  return surviving;
}

// A kernel that also reads other elements of these could not overwrite them.
Ids read_through_views(const Values& nodes) {
  Ids ids;
  for (const Value& node : nodes) {
    if (node.is<op::Map, op::Reduce, op::Product, op::Scatter>()) continue;
    for (const Value& input : node.inputs()) ids.insert(input.id());
  }
  return ids;
}

}  // namespace

std::map<Value, Value> find_donations(const Values& nodes, const std::set<Value>& materialized) {
  const auto is_large = [](const Value& node) {
    return owns_its_memory(node) && node.size() >= kInPlaceElements;
  };
  if (std::ranges::none_of(nodes, is_large)) return {};
  const Ids surviving = surviving_nodes(nodes, materialized);
  const Ids viewed = read_through_views(nodes);

  std::map<Value, Value> donations;
  std::map<Value, Value> donors;  // the input of which each node is an updated version
  std::set<Value> taken;
  for (const Value& node : nodes) {
    if (is_large(node) && !surviving.contains(node.id())) donors[node] = node;
    for (const Value& input : node.inputs()) {
      const bool updates = input == base_of_scatter(node) || node.is<op::Reshape>() ||
                           (node.is<op::Map>() && !viewed.contains(input.id()));
      if (updates && input.dtype() == node.dtype() && donors.contains(input)) {
        donors.emplace(node, donors.at(input));
      }
    }
    const auto donor = donors.find(node);
    if (donor != donors.end() && materialized.contains(node) &&
        taken.insert(donor->second).second) {
      donations.insert(*donor);
    }
  }
  return donations;
}

}  // namespace ag
