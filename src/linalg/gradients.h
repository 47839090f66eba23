#pragma once

#include "graph/scan.h"

namespace anygpu {

// A VJP rule. From the arguments x, the results y and their gradients g, it computes the gradients
// of the arguments.
using DecompositionRule = Values (*)(const Values& x, const Values& y, const Values& g);

Values cholesky_rule(const Values& x, const Values& y, const Values& g);
Values eigh_rule(const Values& x, const Values& y, const Values& g);
Values solve_rule(const Values& x, const Values& y, const Values& g);
Values determinant_rule(const Values& x, const Values& y, const Values& g);
Values log_determinant_rule(const Values& x, const Values& y, const Values& g);
Values complex_log_determinant_rule(const Values& x, const Values& y, const Values& g);
Values qr_rule(const Values& x, const Values& y, const Values& g);
Values svd_rule(const Values& x, const Values& y, const Values& g);

}  // namespace anygpu
