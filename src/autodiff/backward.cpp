#include "autodiff/backward.h"

#include <algorithm>
#include <span>

#include "graph/operators.h"
#include "graph/primitives.h"
#include "support/error.h"

namespace anygpu {
namespace {

// The inputs that a node's gradient can reach.
std::span<const Value> differentiable_inputs(const Value& node) {
  const auto* map = node.as<op::Map>();
  if (!is_inexact(node.dtype()) || (map != nullptr && row_of(map->op).derivative == nullptr))
    return {};
  return std::span(node.inputs()).subspan(node.is<op::CustomGradient>() ? 1 : 0);
}

}  // namespace

std::set<Value> dependents_of(const Values& targets, const Values& nodes) {
  std::set<Value> dependents(targets.begin(), targets.end());
  const auto depends = [&](const Value& node) { return dependents.contains(node); };
  for (const Value& node : nodes) {
    if (std::ranges::any_of(differentiable_inputs(node), depends)) dependents.insert(node);
  }
  return dependents;
}

void GradientSums::add(const Value& node, const Value& gradient) {
  if (gradient.type() != node.type()) {
    fail("gradient: {} of type {} was given a gradient of type {}", name_of(node.op()),
         to_string(node.type()), to_string(gradient.type()));
  }
  Value& sum = sums_[node];
  sum = sum ? sum + gradient : gradient;
}

Value GradientSums::of(const Value& node) const {
  const auto sum = sums_.find(node);
  return sum == sums_.end() ? Value() : sum->second;
}

Values GradientSums::of_all(const Values& nodes) const {
  return map_to_vector(nodes, [&](const Value& x) { return of(x) ? of(x) : zeros_like(x); });
}

void GradientSums::propagate(const Values& nodes, const Values& targets) {
  const std::set<Value> dependents = dependents_of(targets, nodes);
  std::map<const Loop*, Values> loops;
  for (const Value& node : nodes) {
    const auto* result = node.as<op::Scan>();
    if (result != nullptr && dependents.contains(node)) loops[result->loop.get()].push_back(node);
  }

  for (size_t position = nodes.size(); position-- > 0;) {
    const Value& node = nodes[position];
    if (!dependents.contains(node)) continue;
    const OriginScope origin(node.origin());
    Values parts;
    if (const auto* result = node.as<op::Scan>()) {
      // The pass reaches a loop's oldest result last, and by then all its results have their
      // gradients.
      const Values& results = loops.at(result->loop.get());
      if (node == results.front()) parts = scan_gradients(results, *this);
    } else if (const Value sum = of(node)) {
      parts = input_gradients(node, sum, [&](const Value& x) { return dependents.contains(x); });
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] && dependents.contains(node.input(i))) add(node.input(i), parts[i]);
    }
  }
}

}  // namespace anygpu
