#include "linalg/dense.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "anygpu/error.h"

namespace anygpu::dense {
namespace {

using Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

MatrixXd to_eigen(const Matrix& x) {
  return Eigen::Map<const RowMajor>(x.elements.data(), x.rows, x.columns);
}

Matrix from_eigen(const MatrixXd& x) {
  Matrix result{x.rows(), x.cols(), std::vector<double>(x.size())};
  Eigen::Map<RowMajor>(result.elements.data(), x.rows(), x.cols()) = x;
  return result;
}

Matrix number(double value) {
  return {1, 1, {value}};
}

Matrices qr(const Matrix& x, int64_t inner) {
  const Eigen::HouseholderQR<MatrixXd> factors(to_eigen(x));
  MatrixXd q = MatrixXd::Identity(x.rows, inner);
  q.applyOnTheLeft(factors.householderQ());
  return {from_eigen(q),
          from_eigen(factors.matrixQR().topRows(inner).triangularView<Eigen::Upper>())};
}

Matrices svd(const Matrix& x, unsigned options) {
  const Eigen::BDCSVD<MatrixXd> factors(to_eigen(x), options);
  if (factors.info() != Eigen::Success) throw LinAlgError("svd: the iteration did not converge");
  return {from_eigen(factors.matrixU()), from_eigen(factors.singularValues()),
          from_eigen(factors.matrixV().transpose())};
}

}  // namespace

Matrices cholesky(const Matrices& x) {
  const Eigen::LLT<MatrixXd> factors(to_eigen(x[0]));
  if (factors.info() != Eigen::Success) {
    throw LinAlgError("cholesky: the matrix is not positive definite");
  }
  return {from_eigen(factors.matrixL())};
}

Matrices solve(const Matrices& x) {
  const Eigen::PartialPivLU<MatrixXd> factors(to_eigen(x[0]));
  if ((factors.matrixLU().diagonal().array() == 0).any()) {
    throw LinAlgError("the matrix is singular; linalg.pinv gives a least-squares solution");
  }
  return {from_eigen(factors.solve(to_eigen(x[1])))};
}

Matrices determinant(const Matrices& x) {
  const Eigen::PartialPivLU<MatrixXd> factors(to_eigen(x[0]));
  const Eigen::ArrayXd pivots = factors.matrixLU().diagonal();
  const auto parity = static_cast<double>(factors.permutationP().determinant());
  return {number(parity * pivots.prod()), number(parity * pivots.sign().prod()),
          number(pivots.abs().log().sum())};
}

Matrices eigh(const Matrices& x) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> factors(to_eigen(x[0]));
  if (factors.info() != Eigen::Success) throw LinAlgError("eigh: the iteration did not converge");
  return {from_eigen(factors.eigenvalues()), from_eigen(factors.eigenvectors())};
}

Matrices reduced_qr(const Matrices& x) {
  return qr(x[0], std::min(x[0].rows, x[0].columns));
}

Matrices complete_qr(const Matrices& x) {
  return qr(x[0], x[0].rows);
}

Matrices reduced_svd(const Matrices& x) {
  return svd(x[0], Eigen::ComputeThinU | Eigen::ComputeThinV);
}

Matrices complete_svd(const Matrices& x) {
  return svd(x[0], Eigen::ComputeFullU | Eigen::ComputeFullV);
}

}  // namespace anygpu::dense
