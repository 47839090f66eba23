#include "autodiff/gradients.h"

#include "autodiff/backward.h"
#include "graph/primitives.h"
#include "support/error.h"

namespace anygpu {

std::vector<Value> vjp(const std::vector<Value>& outputs, const std::vector<Value>& weights,
                       const std::vector<Value>& targets) {
  if (outputs.size() != weights.size()) fail("gradient: needs one weight per output");
  for (const Value& target : targets) {
    if (!is_float(target.dtype())) fail("gradient: {} is not a float", to_string(target.type()));
  }
  GradientSums sums;
  for (size_t i = 0; i < outputs.size(); ++i) sums.add(outputs[i], weights[i]);
  sums.propagate(topological_order(outputs), targets);

  std::vector<Value> result;
  result.reserve(targets.size());
  for (const Value& target : targets) {
    const Value sum = sums.of(target);
    result.push_back(sum ? sum : zeros_like(target));
  }
  return result;
}

std::vector<Value> gradients(const Value& loss, const std::vector<Value>& targets) {
  if (loss.size() != 1) fail("gradient: the loss has shape {}", to_string(loss.shape()));
  return vjp({loss}, {full(loss.shape(), 1, loss.dtype())}, targets);
}

}  // namespace anygpu
