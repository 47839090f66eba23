#include <algorithm>

#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/shapes.h"
#include "arrays/core/operation.h"

namespace ag {
namespace {

using anygpu::element_count;

// Each sum is a reduction of products, in as few parts as the limit on elements allows.
Value matmul_by_sums(const Value& a, const Value& b) {
  const int64_t depth = a.extent(-1);
  const auto terms = [&](int64_t first, int64_t count) {
    return with_unit_axis(narrow(a, -1, first, count), a.rank()) *
           with_unit_axis(narrow(b, -2, first, count), b.rank() - 2);
  };
  Value sums = sum(terms(0, 0), {-2});
  const int64_t part = anygpu::kMaxElements / std::max<int64_t>(sums.size(), 1);
  for (int64_t first = 0; first < depth; first += part) {
    sums = sums + sum(terms(first, std::min(part, depth - first)), {-2});
  }
  Shape shape = sums.shape();
  shape.erase(shape.end() - 2);
  return reshape(sums, shape);
}

Value product_of_matrices(const Value& a, const Value& b) {
  if (a.rank() > 2 && b.rank() == 2) {
    const Value rows = reshape(a, {element_count(a.shape(), 0, a.rank() - 1), a.extent(-1)});
    return reshape(product_of_matrices(rows, b), anygpu::with_extent(a.shape(), -1, b.extent(1)));
  }
  const DType dtype = a.dtype();
  const bool are_dots = a.extent(-2) == 1 && b.extent(-1) == 1;
  if (is_inexact(dtype) && !are_dots) return cast(matmul(a, b), dtype);
  const DType wide = is_float(dtype)           ? at_least_float32(dtype)
                     : dtype == DType::boolean ? DType::int32
                                               : dtype;
  return cast(matmul_by_sums(cast(a, wide), cast(b, wide)), dtype);
}

}  // namespace

Array matmul(const Array& a, const Array& b) {
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape().back() != b.shape()[std::max(b.ndim() - 2, 0)]) {
    fail("matmul: cannot multiply {} by {}", a.shape(), b.shape());
  }
  const auto multiply = [&](const Values& v) {
    const Value product = product_of_matrices(a.ndim() == 1 ? with_unit_axis(v[0], 0) : v[0],
                                              b.ndim() == 1 ? with_unit_axis(v[1], 1) : v[1]);
    Shape shape = product.shape();
    if (a.ndim() == 1) shape.erase(shape.end() - 2);
    if (b.ndim() == 1) shape.pop_back();
    return reshape(product, shape);
  };
  return apply({a, b}, multiply, result_type({a, b}));
}

Array dot(const Array& a, const Array& b) {
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  return tensordot(a, b, {-1}, {b.ndim() == 1 ? 0 : -2});
}

Array vecdot(const Array& a, const Array& b, int axis) {
  const Array left = moveaxis(is_complex(a.dtype()) ? conj(a) : a, axis, -1);
  const Array right = moveaxis(b, axis, -1);
  if (left.shape().back() != right.shape().back()) {
    fail("vecdot: {} and {} differ along axis {}", a.shape(), b.shape(), axis);
  }
  return squeeze(matmul(expand_dims(left, -2), expand_dims(right, -1)), {-2, -1});
}

Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes,
                const std::vector<int>& b_axes) {
  const Shape summed = anygpu::permuted(a.shape(), axes_of(a_axes, a.ndim()));
  if (summed != anygpu::permuted(b.shape(), axes_of(b_axes, b.ndim()))) {
    fail("tensordot: {} and {} differ along the axes to sum", a.shape(), b.shape());
  }
  Shape shape;
  const auto as_rows = [&](const Array& x, const std::vector<int>& axes) {
    std::vector<int> last;
    for (int i = -static_cast<int>(axes.size()); i < 0; ++i) last.push_back(i);
    const Array moved = moveaxis(x, axes, last);
    const Shape kept(moved.shape().begin(), moved.shape().end() - std::ssize(axes));
    shape.insert(shape.end(), kept.begin(), kept.end());
    return reshape(moved, {element_count(kept), element_count(summed)});
  };
  const Array left = as_rows(a, a_axes);
  const Array right = as_rows(b, b_axes);
  return reshape(matmul(left, matrix_transpose(right)), shape);
}

Array outer(const Array& a, const Array& b) {
  return reshape(a, {a.size(), 1}) * reshape(b, {1, b.size()});
}

}  // namespace ag
