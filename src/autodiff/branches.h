// Conditionals, and custom gradients for several results.
#pragma once

#include "graph/scan.h"

namespace anygpu {

// with_gradient() for several results at once. `rule` takes a gradient for each result, and gives
// one for each argument.
Values with_joint_gradient(const Values& results, const Values& arguments,
                           std::function<Values(const Values& gradients)> rule);

// Runs only one of the two branches, in the backward pass too. Their results must have the same
// types.
Values cond(const Value& condition, const std::function<Values()>& if_true,
            const std::function<Values()>& if_false);

}  // namespace anygpu
