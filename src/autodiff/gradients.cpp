#include "autodiff/gradients.h"

#include <algorithm>

#include "autodiff/backward.h"
#include "graph/primitives.h"
#include "support/error.h"

namespace anygpu {

Values vjp(const Values& outputs, const Values& weights, const Values& targets) {
  if (outputs.size() != weights.size()) fail("gradient: needs one weight per output");
  for (const Value& target : targets) {
    if (!is_inexact(target.dtype())) fail("gradient: {} is not a float", to_string(target.type()));
  }
  GradientSums sums;
  for (size_t i = 0; i < outputs.size(); ++i) sums.add(outputs[i], weights[i]);
  // No node that is older than all targets can depend on one.
  const uint64_t oldest = targets.empty() ? UINT64_MAX : std::ranges::min(targets).id();
  const auto is_older = [&](const Value& node) { return node.id() < oldest; };
  sums.propagate(topological_order(outputs, is_older), targets);
  return sums.of_all(targets);
}

Values gradients(const Value& loss, const Values& targets) {
  if (loss.size() != 1) fail("gradient: the loss has shape {}", loss.shape());
  return vjp({loss}, {full(loss.shape(), 1, loss.dtype())}, targets);
}

}  // namespace anygpu
