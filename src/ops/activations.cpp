#include "ops/activations.h"

#include "graph/operators.h"

namespace anygpu {

Value softplus(const Value& x) {
  // The chain rule would give 0 at x = 0, where both terms have a kink.
  return with_gradient(relu(x) + log(1 + exp(-abs(x))), {x},
                       [](const Value& gradient, const std::vector<Value>& inputs) {
                         return std::vector{gradient * sigmoid(inputs[1])};
                       });
}

Value elu(const Value& x, double alpha) {
  return relu(x) + (exp(minimum(x, 0)) - 1) * alpha;
}

}  // namespace anygpu
