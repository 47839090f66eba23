// Matrices are the last two axes, and the axes before them are a batch.
#pragma once

#include <tuple>
#include <utility>

#include "anygpu/array.h"

namespace ag {

Array matmul(const Array& a, const Array& b);
Array dot(const Array& a, const Array& b);
Array vecdot(const Array& a, const Array& b, int axis = -1);
Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes,
                const std::vector<int>& b_axes);
Array outer(const Array& a, const Array& b);
Array einsum(std::string_view subscripts, const Arrays& operands);

namespace linalg {

Array cross(const Array& a, const Array& b, int axis = -1);
Array trace(const Array& x, int64_t offset = 0, std::optional<DType> dtype = {});
Array matrix_power(const Array& x, int64_t n);
Array vector_norm(const Array& x, const Axes& axis = {}, bool keepdims = false, double ord = 2);

// "fro", "nuc", or one of 1, 2 and infinity with either sign.
Array matrix_norm(const Array& x, const std::variant<std::string, double>& ord = "fro",
                  bool keepdims = false);

// The remaining functions are decompositions, or use one. Decompositions run on the host, in
// float64.

Array cholesky(const Array& x, bool upper = false);
Array solve(const Array& a, const Array& b);
Array inv(const Array& x);
Array det(const Array& x);
std::pair<Array, Array> slogdet(const Array& x);  // the sign, and log(abs(det))
std::pair<Array, Array> eigh(const Array& x);     // ascending values, and vectors as columns
std::pair<Array, Array> qr(const Array& x, bool complete = false);
std::tuple<Array, Array, Array> svd(const Array& x, bool full_matrices = true);
Array svdvals(const Array& x);

// Singular values up to `rtol` times the largest count as zero.
Array matrix_rank(const Array& x, const std::optional<Array>& rtol = {});
Array pinv(const Array& x, const std::optional<Array>& rtol = {});

}  // namespace linalg
}  // namespace ag
