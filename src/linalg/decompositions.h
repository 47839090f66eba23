// Decompositions of batches of float32, float64 or complex matrices, with gradients. They run on
// the host, in float64. A matrix with an infinity or a NaN gives NaN everywhere.
#pragma once

#include "graph/scan.h"

namespace anygpu {

// These two read the lower triangle.
Value cholesky(const Value& x);
Values eigh(const Value& x);  // ascending values, and vectors as columns

// Both operands must have the same batch shape.
Value solve(const Value& a, const Value& b);
Value inverse_matrix(const Value& x);

Value determinant(const Value& x);
Values log_determinant(const Value& x);  // the sign, and log(abs(det))

// Factors that are `complete` and larger than the reduced ones have no gradient.
Values qr(const Value& x, bool complete);
Values svd(const Value& x, bool complete);  // U, descending values, and V's conjugate transpose

}  // namespace anygpu
