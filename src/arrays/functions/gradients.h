// vjp() in two halves that keep no graph between them, for PyTorch's autograd.
#pragma once

#include "anygpu/transforms.h"

namespace ag {

// Returns the results, and the intermediate results that are worth saving for their gradients.
std::pair<Arrays, Arrays> forward_pass(const Function& function, const Arrays& arguments);

// Returns a gradient for each argument. It computes again only what is not among the `residuals`.
Arrays backward_pass(const Function& function, const Arrays& arguments, const Arrays& cotangents,
                     const Arrays& residuals);

}  // namespace ag
