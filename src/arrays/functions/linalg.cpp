#include "anygpu/linalg.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "anygpu/creation.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/shapes.h"
#include "arrays/core/operation.h"
#include "linalg/decompositions.h"

namespace ag::linalg {
namespace {

// Evaluates eagerly, so that an error points at the call.
Arrays decomposed(std::string_view name, const Arrays& x,
                  const std::function<Values(const Values&)>& function) {
  for (const Array& each : x) require_matrices(name, each);
  const DType dtype = inexact(result_type(x));
  Operation operation(x);
  Values results = function(operation.values(x, at_least_float32(dtype)));
  for (Value& result : results) {
    result = cast(result, is_complex(result.dtype()) ? dtype : real_type(dtype));
  }
  return operation.finished(results);
}

Array floats(const Array& x) {
  return astype(x, inexact(x.dtype()));
}

// Which singular values lie above the tolerance.
Array are_significant(const Array& x, const Array& values, const std::optional<Array>& rtol) {
  if (values.size() == 0) return values > 0;
  const int64_t side = std::max(x.shape().back(), x.shape()[x.ndim() - 2]);
  const Array share = rtol.value_or(
      as_double(side) * (values.dtype() == DType::float64 ? std::numeric_limits<double>::epsilon()
                                                          : std::numeric_limits<float>::epsilon()));
  return values > max(values, -1, true) * (share.ndim() > 0 ? expand_dims(share, -1) : share);
}

// A root whose gradient at zero is zero. That of a plain root would be infinite.
Array root_of_sum(const Array& sums, double degree) {
  const Array safe = where(sums == 0, 1, sums);
  return where(sums == 0, 0, degree == 2 ? sqrt(safe) : pow(safe, 1 / degree));
}

}  // namespace

Array cross(const Array& a, const Array& b, int axis) {
  const Arrays u = unstack(a, axis);
  const Arrays v = unstack(b, axis);
  if (u.size() != 3 || v.size() != 3)
    fail("cross: takes vectors of 3 elements, not {} and {}", u.size(), v.size());
  return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
               axis);
}

Array trace(const Array& x, int64_t offset, std::optional<DType> dtype) {
  return sum(diagonal(x, offset), -1, false, dtype);
}

Array matrix_power(const Array& x, int64_t n) {
  require_matrices("matrix_power", x);
  const int64_t side = x.shape().back();
  if (x.shape()[x.ndim() - 2] != side)
    fail<LinAlgError>("matrix_power: the matrices are not square");
  if (n == 0) return broadcast_to(eye(side, side, 0, x.dtype(), x.device()), x.shape());
  if (n < 0) return matrix_power(inv(x), -std::max(n, -INT64_MAX));
  if (n == 1) return copy(x);
  const Array even = matrix_power(matmul(x, x), n / 2);
  return n % 2 == 0 ? even : matmul(even, x);
}

Array vector_norm(const Array& x, const Axes& axis, bool keepdims, double ord) {
  const Array size = abs(astype(x, at_least_float32(x.dtype())));
  const auto norm = [&] {
    if (ord == 0) return count_nonzero(size, axis, keepdims);
    if (ord == 1 || (x.size() == 0 && ord > 0)) return sum(size, axis, keepdims);
    if (std::isinf(ord)) return ord > 0 ? max(size, axis, keepdims) : min(size, axis, keepdims);
    const Array sums = sum(pow(size, ord), axis, keepdims);
    return ord > 0 ? root_of_sum(sums, ord) : pow(sums, 1 / ord);
  };
  return astype(norm(), real_type(inexact(x.dtype())));
}

Array matrix_norm(const Array& x, const std::variant<std::string, double>& ord, bool keepdims) {
  require_matrices("matrix_norm", x);
  const auto norm = [&] {
    if (const auto* name = std::get_if<std::string>(&ord)) {
      if (*name == "fro") return vector_norm(x, {-2, -1});
      if (*name == "nuc") return sum(svdvals(x), -1);
    } else {
      const double number = std::get<double>(ord);
      const auto pick = [&](const Array& sizes) {
        return vector_norm(sizes, -1, false, std::copysign(INFINITY, number));
      };
      if (std::fabs(number) == 1) return pick(sum(abs(floats(x)), -2));
      if (std::fabs(number) == 2) return pick(svdvals(x));
      if (std::isinf(number)) return pick(sum(abs(floats(x)), -1));
    }
    fail("matrix_norm: the orders are \"fro\", \"nuc\", and 1, 2 or infinity with either sign");
  };
  return keepdims ? expand_dims(norm(), {-2, -1}) : norm();
}

Array cholesky(const Array& x, bool upper) {
  if (upper) return matrix_transpose(cholesky(matrix_transpose(x)));
  return decomposed("cholesky", {x},
                    [](const Values& v) { return Values{anygpu::cholesky(v[0])}; })[0];
}

Array solve(const Array& a, const Array& b) {
  if (b.ndim() == 1) return squeeze(solve(a, expand_dims(b, -1)), -1);
  return decomposed("solve", {a, b}, [](Values v) {
    const auto batch_of = [](const Value& x) {
      return Shape(x.shape().begin(), x.shape().end() - 2);
    };
    const Shape batch = anygpu::common_shape("solve", batch_of(v[0]), batch_of(v[1]));
    for (Value& side : v) {
      side = broadcast_to(side, anygpu::concatenated(batch, {side.extent(-2), side.extent(-1)}));
    }
    return Values{anygpu::solve(v[0], v[1])};
  })[0];
}

Array inv(const Array& x) {
  return decomposed("inv", {x}, [](const Values& v) { return Values{inverse_matrix(v[0])}; })[0];
}

Array det(const Array& x) {
  return decomposed("det", {x}, [](const Values& v) { return Values{determinant(v[0])}; })[0];
}

std::pair<Array, Array> slogdet(const Array& x) {
  const Arrays parts =
      decomposed("slogdet", {x}, [](const Values& v) { return log_determinant(v[0]); });
  return {parts[0], parts[1]};
}

std::pair<Array, Array> eigh(const Array& x) {
  const Arrays parts = decomposed("eigh", {x}, [](const Values& v) { return anygpu::eigh(v[0]); });
  return {parts[0], parts[1]};
}

std::pair<Array, Array> qr(const Array& x, bool complete) {
  const Arrays parts =
      decomposed("qr", {x}, [&](const Values& v) { return anygpu::qr(v[0], complete); });
  return {parts[0], parts[1]};
}

std::tuple<Array, Array, Array> svd(const Array& x, bool full_matrices) {
  const Arrays parts =
      decomposed("svd", {x}, [&](const Values& v) { return anygpu::svd(v[0], full_matrices); });
  return {parts[0], parts[1], parts[2]};
}

Array svdvals(const Array& x) {
  return std::get<1>(svd(x, false));
}

Array matrix_rank(const Array& x, const std::optional<Array>& rtol) {
  return count_nonzero(are_significant(x, svdvals(x), rtol), -1);
}

Array pinv(const Array& x, const std::optional<Array>& rtol) {
  const auto [u, values, vh] = svd(x, false);
  const Array counts = are_significant(x, values, rtol);
  const Array inverted = where(counts, 1 / where(counts, values, 1), 0);
  return conj(matmul(matrix_transpose(vh) * expand_dims(inverted, -2), matrix_transpose(u)));
}

}  // namespace ag::linalg
