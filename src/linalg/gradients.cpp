#include "linalg/gradients.h"

#include "linalg/decompositions.h"
#include "ops/arrays.h"

namespace anygpu {
namespace {

Value transposed(const Value& x) {
  return matrix_transpose(x);
}

Value as_row(const Value& vector) {
  return with_unit_axis(vector, vector.rank() - 1);
}

Value as_column(const Value& vector) {
  return with_unit_axis(vector, vector.rank());
}

Value symmetric(const Value& x) {
  return (x + transposed(x)) * 0.5;
}

Value lower_with_half_diagonal(const Value& x) {
  const Value is_below = less(iota(x.shape(), -1), iota(x.shape(), -2));
  return where(is_below, x, where(on_diagonal(x.shape()), x * 0.5, 0));
}

// x / y, or 0 where y is 0. The vectors of equal eigenvalues or singular values are not unique.
Value over_nonzero(const Value& x, const Value& y) {
  return where(equal(y, 0), 0, x / where(equal(y, 0), 1, y));
}

Value gaps(const Value& values) {
  return as_row(values) - as_column(values);
}

Value with_diagonal(const Value& x, const Value& diagonal) {
  return where(on_diagonal(x.shape()), as_row(diagonal), x);
}

Value tall_qr_gradient(const Value& q, const Value& r, const Value& of_q, const Value& of_r) {
  const Value lower =
      lower_with_half_diagonal(matmul(r, transposed(of_r)) - matmul(transposed(of_q), q));
  return transposed(solve(r, transposed(of_q + matmul(q, lower + transposed(lower)))));
}

}  // namespace

Values cholesky_rule(const Values&, const Values& y, const Values& g) {
  const Value undo = inverse_matrix(y[0]);
  const Value inner = lower_with_half_diagonal(matmul(transposed(y[0]), g[0]));
  return {symmetric(matmul(matmul(transposed(undo), inner), undo))};
}

Values eigh_rule(const Values&, const Values& y, const Values& g) {
  const Value& vectors = y[1];
  const Value turns = over_nonzero(matmul(transposed(vectors), g[1]), gaps(y[0]));
  return {symmetric(matmul(matmul(vectors, with_diagonal(turns, g[0])), transposed(vectors)))};
}

Values solve_rule(const Values& x, const Values& y, const Values& g) {
  const Value of_right = solve(transposed(x[0]), g[0]);
  return {-matmul(of_right, transposed(y[0])), of_right};
}

Values determinant_rule(const Values& x, const Values& y, const Values& g) {
  return log_determinant_rule(x, {}, {g[0] * y[0]});
}

Values log_determinant_rule(const Values& x, const Values&, const Values& g) {
  return {align_at(g[0], 0, x[0].rank()) * transposed(inverse_matrix(x[0]))};
}

// A wide matrix splits into a square one, which determines Q, and further columns that Q only
// rotates.
Values qr_rule(const Values& x, const Values& y, const Values& g) {
  const int64_t side = y[0].extent(-1);
  const auto square = [&](const Value& z) { return narrow(z, -1, 0, side); };
  if (x[0].extent(-1) == side) return {tall_qr_gradient(y[0], y[1], g[0], g[1])};
  const auto rest = [&](const Value& z) { return narrow(z, -1, side, z.extent(-1) - side); };
  const Value of_q = g[0] + matmul(rest(x[0]), transposed(rest(g[1])));
  return {concat(
      {tall_qr_gradient(y[0], square(y[1]), of_q, square(g[1])), matmul(y[0], rest(g[1]))}, -1)};
}

Values svd_rule(const Values&, const Values& y, const Values& g) {
  const Value& u = y[0];
  const Value& values = y[1];
  const Value v = transposed(y[2]);
  const Value of_v = transposed(g[2]);
  const auto turns = [&](const Value& basis, const Value& gradient) {
    const Value inner = matmul(transposed(basis), gradient);
    return over_nonzero(inner - transposed(inner), gaps(values * values));
  };
  const auto outside = [&](const Value& basis, const Value& gradient) {
    return over_nonzero(gradient - matmul(basis, matmul(transposed(basis), gradient)),
                        as_row(values));
  };
  const Value core =
      with_diagonal(turns(u, g[0]) * as_row(values) + as_column(values) * turns(v, of_v), g[1]);
  return {matmul(matmul(u, core) + outside(u, g[0]), y[2]) +
          matmul(u, transposed(outside(v, of_v)))};
}

}  // namespace anygpu
