#pragma once

#include "graph/scalar_ops.h"

namespace anygpu::testing {

// One element of a map whose result has the type `dtype`. A float32 keeps all its 64 bits.
double reference_scalar(ScalarOp op, DType dtype, double a, double b = 0, double c = 0);

// The bits of the nearest 16-bit float, with ties to even, and the number that such bits stand for.
uint16_t encoded(DType dtype, double x);
double decoded(DType dtype, uint16_t bits);

}  // namespace anygpu::testing
