#pragma once

#include "graph/scalar_ops.h"

namespace anygpu::testing {

// One element of a map whose result has the type `dtype`. Floats keep all their 64 bits.
double reference_scalar(ScalarOp op, DType dtype, double a, double b = 0, double c = 0);

}  // namespace anygpu::testing
