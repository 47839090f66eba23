#include "linalg/dense.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "anygpu/error.h"

namespace anygpu::dense {
namespace {

template <typename Scalar>
class Routines {
 public:
  using Results = Matrices<Scalar>;

  static Results run(Routine routine, const Matrices<Scalar>& arguments) {
    const Dense x = to_eigen(arguments[0]);
    // clang-format off
    switch (routine) {
      case Routine::cholesky: return cholesky(x);
      case Routine::solve: return solve(x, to_eigen(arguments[1]));
      case Routine::determinant: return determinant(x);
      case Routine::eigh: return eigh(x);
      case Routine::reduced_qr: return qr(x, std::min(x.rows(), x.cols()));
      case Routine::complete_qr: return qr(x, x.rows());
      case Routine::reduced_svd: return svd(x, Eigen::ComputeThinU | Eigen::ComputeThinV);
      case Routine::complete_svd: return svd(x, Eigen::ComputeFullU | Eigen::ComputeFullV);
    }
    // clang-format on
    return {};
  }

 private:
  using Dense = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
  using RowMajor = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  static Dense to_eigen(const Matrix<Scalar>& x) {
    return Eigen::Map<const RowMajor>(x.elements.data(), x.rows, x.columns);
  }

  static Matrix<Scalar> from_eigen(const Dense& x) {
    Matrix<Scalar> result{x.rows(), x.cols(), std::vector<Scalar>(x.size())};
    Eigen::Map<RowMajor>(result.elements.data(), x.rows(), x.cols()) = x;
    return result;
  }

  static Matrix<Scalar> from_reals(const Eigen::VectorXd& x) {
    return {x.size(), 1, {x.data(), x.data() + x.size()}};
  }

  static Matrix<Scalar> number(Scalar value) { return {1, 1, {value}}; }

  static Results cholesky(const Dense& x) {
    const Eigen::LLT<Dense> factors(x);
    if (factors.info() != Eigen::Success) {
      throw LinAlgError("cholesky: the matrix is not positive definite");
    }
    return {from_eigen(factors.matrixL())};
  }

  static Results solve(const Dense& a, const Dense& b) {
    const Eigen::PartialPivLU<Dense> factors(a);
    if ((factors.matrixLU().diagonal().array() == Scalar(0)).any()) {
      throw LinAlgError("the matrix is singular; linalg.pinv gives a least-squares solution");
    }
    return {from_eigen(factors.solve(b))};
  }

  static Results determinant(const Dense& x) {
    const Eigen::PartialPivLU<Dense> factors(x);
    const Eigen::Array<Scalar, Eigen::Dynamic, 1> pivots = factors.matrixLU().diagonal();
    const auto parity = static_cast<double>(factors.permutationP().determinant());
    return {number(parity * pivots.prod()), number(parity * pivots.sign().prod()),
            number(pivots.abs().log().sum())};
  }

  static Results eigh(const Dense& x) {
    const Eigen::SelfAdjointEigenSolver<Dense> factors(x);
    if (factors.info() != Eigen::Success) throw LinAlgError("eigh: the iteration did not converge");
    return {from_reals(factors.eigenvalues()), from_eigen(factors.eigenvectors())};
  }

  static Results qr(const Dense& x, int64_t inner) {
    const Eigen::HouseholderQR<Dense> factors(x);
    Dense q = Dense::Identity(x.rows(), inner);
    q.applyOnTheLeft(factors.householderQ());
    return {from_eigen(q),
            from_eigen(factors.matrixQR().topRows(inner).template triangularView<Eigen::Upper>())};
  }

  static Results svd(const Dense& x, unsigned options) {
    const Eigen::BDCSVD<Dense> factors(x, options);
    if (factors.info() != Eigen::Success) throw LinAlgError("svd: the iteration did not converge");
    return {from_eigen(factors.matrixU()), from_reals(factors.singularValues()),
            from_eigen(factors.matrixV().adjoint())};
  }
};

}  // namespace

Matrices<double> run(Routine routine, const Matrices<double>& x) {
  return Routines<double>::run(routine, x);
}

Matrices<std::complex<double>> run(Routine routine, const Matrices<std::complex<double>>& x) {
  return Routines<std::complex<double>>::run(routine, x);
}

}  // namespace anygpu::dense
