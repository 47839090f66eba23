// Polynomials that the dialects' helper functions evaluate.
#pragma once

#include <array>
#include <span>

#include "codegen/dialect.h"

namespace anygpu::codegen {

// erfc(z) is t * p(t - 1/2) * exp(-z^2) for t = 1 / (1 + z / 2). This p is a minimax fit of the
// relative error, which it keeps below 2e-8 up to where a float32 result underflows.
inline constexpr std::array kErfcPolynomial = {
    0.510791361,  0.687160909, 0.558943033,  0.145743623,   -0.172022656,
    -0.102963537, 0.097375378, 0.0464861132, -0.0677409694, 0.0119931959};

// The polynomial in `x` by Horner's rule. The constant coefficient comes first.
inline std::string horner(std::span<const double> coefficients, const std::string& x, DType dtype,
                          const Dialect& dialect) {
  std::string constant = dialect.literal(coefficients[0], dtype);
  if (coefficients.size() == 1) return constant;
  return "fma(" + horner(coefficients.subspan(1), x, dtype, dialect) + ", " + x + ", " + constant +
         ")";
}

}  // namespace anygpu::codegen
