#include "ops/activations.h"

#include "ops/arrays.h"

namespace anygpu {

Value softplus(const Value& x) {
  // The chain rule would give 0 at x = 0, where both terms have a kink.
  return with_gradient(relu(x) + log1p(exp(-abs(x))), {x},
                       [](const Value& gradient, const Values& inputs) {
                         return std::vector{gradient * sigmoid(inputs[1])};
                       });
}

Value log_add_exp(const Value& a, const Value& b) {
  const auto difference = [](const Value& x, const Value& y) {
    return where(equal(x, y), 0, x - y);
  };
  const auto rule = [=](const Value& gradient, const Values& x) {
    // The difference of equal infinities is NaN, and counts as 0. Elsewhere the plain difference
    // is used, so that second derivatives are right where a == b.
    const Value gap = where(is_nan(x[1] - x[2]), difference(x[1], x[2]), x[1] - x[2]);
    return std::vector{sum_to(gradient * sigmoid(gap), x[1].shape()),
                       sum_to(gradient * sigmoid(-gap), x[2].shape())};
  };
  return with_gradient(maximum(a, b) + log1p(exp(-abs(difference(a, b)))), {a, b}, rule);
}

Value elu(const Value& x, double alpha) {
  return relu(x) + (exp(minimum(x, 0)) - 1) * alpha;
}

}  // namespace anygpu
