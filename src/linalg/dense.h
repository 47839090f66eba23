// Decompositions of one matrix, on the host.
#pragma once

#include <cstdint>
#include <vector>

namespace anygpu::dense {

struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<double> elements = {};  // row by row
};
using Matrices = std::vector<Matrix>;

// Each takes matrices that are finite and not empty. decompositions.h describes the results.
Matrices cholesky(const Matrices& x);
Matrices solve(const Matrices& x);
Matrices determinant(const Matrices& x);  // det, its sign, and log(abs(det))
Matrices eigh(const Matrices& x);
Matrices reduced_qr(const Matrices& x);
Matrices complete_qr(const Matrices& x);
Matrices reduced_svd(const Matrices& x);
Matrices complete_svd(const Matrices& x);

}  // namespace anygpu::dense
