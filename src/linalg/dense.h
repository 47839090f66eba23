// Decompositions of one matrix, on the host.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace anygpu::dense {

template <typename Scalar>
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Scalar> elements = {};  // row by row
};

template <typename Scalar>
using Matrices = std::vector<Matrix<Scalar>>;

// decompositions.h describes the results.
enum class Routine : uint8_t {
  cholesky,
  solve,
  determinant,  // det, its sign, and log(abs(det))
  eigh,
  reduced_qr,
  complete_qr,
  reduced_svd,
  complete_svd,
};

// Takes matrices that are finite and not empty. All results have their type, even real ones.
Matrices<double> run(Routine routine, const Matrices<double>& x);
Matrices<std::complex<double>> run(Routine routine, const Matrices<std::complex<double>>& x);

}  // namespace anygpu::dense
