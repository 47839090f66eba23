#include "ops/resizing.h"

#include <algorithm>

#include "ops/arrays.h"

namespace anygpu {

Value repeat(const Value& x, int axis, int64_t times) {
  axis = canonical_axis(axis, x.shape());
  Shape apart = x.shape();
  apart.insert(apart.begin() + axis + 1, 1);
  const Value single = reshape(x, apart);
  apart[axis + 1] = times;
  const Value copies = broadcast_to(single, apart);
  Shape shape = x.shape();
  shape[axis] *= times;
  return reshape(copies, shape);
}

// A matrix product, whose gradient is one too. Picking the neighbours would need a scatter.
Value resize_linear(const Value& x, int axis, int64_t extent) {
  const int64_t old_extent = x.extent(axis);
  if (extent == old_extent) return x;
  const auto gaps = static_cast<double>(std::max<int64_t>(extent - 1, 1));
  const Value distance = iota({old_extent, extent}, 1) * static_cast<double>(old_extent - 1) -
                         iota({old_extent, extent}, 0) * gaps;
  const Value weights = relu(1 - abs(cast(distance, DType::float32)) / gaps);

  const Value rows = move_axis(x, axis, -1);
  Shape shape = rows.shape();
  shape.back() = extent;
  const Value matrix = reshape(rows, {element_count(shape, 0, x.rank() - 1), old_extent});
  return move_axis(reshape(matmul(matrix, weights), shape), -1, axis);
}

Value shifted(const Value& x, int axis, int64_t distance, int64_t extent, double padding) {
  axis = canonical_axis(axis, x.shape());
  Shape shape = x.shape();
  shape[axis] = extent;
  Shape starts(x.rank(), 0);
  starts[axis] = std::max<int64_t>(distance, 0);
  const int64_t count = std::min(x.extent(axis) + distance, extent) - starts[axis];
  if (count <= 0) return full(shape, padding, x.dtype());
  return pad(narrow(x, axis, starts[axis] - distance, count), starts, Shape(x.rank(), 1), shape,
             padding);
}

}  // namespace anygpu
