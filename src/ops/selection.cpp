#include "ops/selection.h"

#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu {

Value take_rows(const Value& table, const Value& rows) {
  const int64_t count = table.extent(0);
  const int64_t width = element_count(table.shape(), 1, table.rank());
  const Value wanted = minimum(maximum(reshape(rows, {rows.size(), 1}), 0), count - 1);
  const Value matrix = reshape(table, {count, width});
  const Value taken = gather(matrix, broadcast_to(wanted, {rows.size(), width}), 0);

  // The gradient is a product with a one-hot matrix, which is cheaper than a gather's gradient.
  const auto rule = [=](const Value& gradient, const Values&) {
    const Value hits = equal(iota({count, 1}, 0), matrix_transpose(wanted));
    return std::vector{matmul(cast(hits, gradient.dtype()), gradient)};
  };
  Shape shape = rows.shape();
  shape.insert(shape.end(), table.shape().begin() + 1, table.shape().end());
  return reshape(with_gradient(taken, {matrix}, rule), shape);
}

Ranked top_k(const Value& x, int axis, int64_t k) {
  if (k < 1 || k > x.extent(axis)) fail("top_k must be from 1 to {}, not {}", x.extent(axis), k);
  const Value data = stop_gradient(x);
  const Value index = iota(x.shape(), axis);
  Values values;
  Values indices;
  Value remains = full(x.shape(), 1, DType::boolean);
  for (int64_t rank = 0; rank < k; ++rank) {
    const Value best = max(where(remains, data, lowest_of(x.dtype())), {axis});
    const Value where_best = max(where(logical_and(remains, equal(data, best)), index, 0), {axis});
    remains = where(equal(data, best), less(index, where_best), less(data, best));
    values.push_back(best);
    indices.push_back(where_best);
  }
  return {concat(values, axis), concat(indices, axis)};
}

}  // namespace anygpu
