#include "autodiff/gradients.h"

#include "autodiff/backward.h"
#include "graph/primitives.h"
#include "support/error.h"

namespace anygpu {

Values vjp(const Values& outputs, const Values& weights, const Values& targets) {
  if (outputs.size() != weights.size()) fail("gradient: needs one weight per output");
  for (const Value& target : targets) {
    if (!is_float(target.dtype())) fail("gradient: {} is not a float", to_string(target.type()));
  }
  GradientSums sums;
  for (size_t i = 0; i < outputs.size(); ++i) sums.add(outputs[i], weights[i]);
  sums.propagate(topological_order(outputs), targets);

  return sums.of_all(targets);
}

Values gradients(const Value& loss, const Values& targets) {
  if (loss.size() != 1) fail("gradient: the loss has shape {}", loss.shape());
  return vjp({loss}, {full(loss.shape(), 1, loss.dtype())}, targets);
}

}  // namespace anygpu
