#include "linalg/gradients.h"

#include "graph/complex.h"
#include "linalg/decompositions.h"
#include "ops/arrays.h"

namespace anygpu {
namespace {

Value adjoint(const Value& x) {
  return conjugate(matrix_transpose(x));
}

Value as_row(const Value& vector) {
  return with_unit_axis(vector, vector.rank() - 1);
}

Value as_column(const Value& vector) {
  return with_unit_axis(vector, vector.rank());
}

Value hermitian(const Value& x) {
  return (x + adjoint(x)) * 0.5;
}

Value lower_with_half_diagonal(const Value& x) {
  const Value is_below = less(iota(x.shape(), -1), iota(x.shape(), -2));
  return where(is_below, x, where(on_diagonal(x.shape()), x * 0.5, 0));
}

// x / y, or 0 where y is 0. The vectors of equal eigenvalues or singular values are not unique.
Value over_nonzero(const Value& x, const Value& y) {
  return where(equal(y, 0), 0, x / cast(where(equal(y, 0), 1, y), x.dtype()));
}

Value gaps(const Value& values) {
  return as_row(values) - as_column(values);
}

Value with_diagonal(const Value& x, const Value& diagonal) {
  return where(on_diagonal(x.shape()), cast(as_row(diagonal), x.dtype()), x);
}

Value tall_qr_gradient(const Value& q, const Value& r, const Value& of_q, const Value& of_r) {
  const Value lower = lower_with_half_diagonal(matmul(r, adjoint(of_r)) - matmul(adjoint(of_q), q));
  return adjoint(solve(r, adjoint(of_q + matmul(q, lower + adjoint(lower)))));
}

}  // namespace

Values cholesky_rule(const Values&, const Values& y, const Values& g) {
  const Value undo = inverse_matrix(y[0]);
  const Value inner = lower_with_half_diagonal(matmul(adjoint(y[0]), g[0]));
  return {hermitian(matmul(matmul(adjoint(undo), inner), undo))};
}

Values eigh_rule(const Values&, const Values& y, const Values& g) {
  const Value& vectors = y[1];
  const Value turns = over_nonzero(matmul(adjoint(vectors), g[1]), gaps(y[0]));
  return {hermitian(matmul(matmul(vectors, with_diagonal(turns, g[0])), adjoint(vectors)))};
}

Values solve_rule(const Values& x, const Values& y, const Values& g) {
  const Value of_right = solve(adjoint(x[0]), g[0]);
  return {-matmul(of_right, adjoint(y[0])), of_right};
}

Values determinant_rule(const Values& x, const Values& y, const Values& g) {
  return log_determinant_rule(x, {}, {g[0] * conjugate(y[0])});
}

Values log_determinant_rule(const Values& x, const Values&, const Values& g) {
  return {align_at(g[0], 0, x[0].rank()) * adjoint(inverse_matrix(x[0]))};
}

// The sign turns with the imaginary part of the logarithm.
Values complex_log_determinant_rule(const Values& x, const Values& y, const Values& g) {
  return log_determinant_rule(x, {}, {make_complex(g[1], imaginary_part(g[0] * conjugate(y[0])))});
}

// A wide matrix splits into a square one, which determines Q, and further columns that Q only
// rotates.
Values qr_rule(const Values& x, const Values& y, const Values& g) {
  const int64_t side = y[0].extent(-1);
  const auto square = [&](const Value& z) { return narrow(z, -1, 0, side); };
  if (x[0].extent(-1) == side) return {tall_qr_gradient(y[0], y[1], g[0], g[1])};
  const auto rest = [&](const Value& z) { return narrow(z, -1, side, z.extent(-1) - side); };
  const Value of_q = g[0] + matmul(rest(x[0]), adjoint(rest(g[1])));
  return {concat(
      {tall_qr_gradient(y[0], square(y[1]), of_q, square(g[1])), matmul(y[0], rest(g[1]))}, -1)};
}

Values svd_rule(const Values&, const Values& y, const Values& g) {
  const Value& u = y[0];
  const Value& values = y[1];
  const Value v = adjoint(y[2]);
  const Value of_v = adjoint(g[2]);
  const auto turns = [&](const Value& basis, const Value& gradient) {
    const Value inner = matmul(adjoint(basis), gradient);
    return over_nonzero(inner - adjoint(inner), gaps(values * values));
  };
  const auto outside = [&](const Value& basis, const Value& gradient) {
    return over_nonzero(gradient - matmul(basis, matmul(adjoint(basis), gradient)), as_row(values));
  };
  const Value sizes = cast(values, u.dtype());
  Value diagonal = g[1];
  if (is_complex(u.dtype())) {  // the phases of the vectors turn too
    const Value phases = imaginary_part(sum(conjugate(u) * g[0], {u.rank() - 2}));
    diagonal = make_complex(diagonal, over_nonzero(reshape(phases, values.shape()), values));
  }
  const Value core =
      with_diagonal(turns(u, g[0]) * as_row(sizes) + as_column(sizes) * turns(v, of_v), diagonal);
  return {matmul(matmul(u, core) + outside(u, g[0]), y[2]) + matmul(u, adjoint(outside(v, of_v)))};
}

}  // namespace anygpu
