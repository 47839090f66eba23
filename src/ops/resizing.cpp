#include "ops/resizing.h"

#include <algorithm>

#include "ops/arrays.h"

namespace anygpu {
namespace {

// A matrix product, whose gradient is one too. Picking the neighbours would need a scatter.
// `distances` are those from each old element to each new one, in old elements.
Value interpolated(const Value& x, int axis, const Value& distances) {
  const Value rows = move_axis(x, axis, -1);
  const Value matrix =
      reshape(rows, {element_count(rows.shape(), 0, x.rank() - 1), rows.extent(-1)});
  const Value mixed = matmul(matrix, relu(1 - abs(distances)));
  return move_axis(reshape(mixed, with_extent(rows.shape(), -1, distances.extent(1))), -1, axis);
}

DType weights_for(const Value& x) {
  return x.dtype() == DType::float64 ? DType::float64 : DType::float32;
}

}  // namespace

Value repeat(const Value& x, int axis, int64_t times) {
  axis = canonical_axis(axis, x.shape());
  const Value single = with_unit_axis(x, axis + 1);
  const Value copies = broadcast_to(single, with_extent(single.shape(), axis + 1, times));
  return reshape(copies, with_extent(x.shape(), axis, x.extent(axis) * times));
}

Value resize_linear(const Value& x, int axis, int64_t extent) {
  const int64_t old_extent = x.extent(axis);
  if (extent == old_extent) return x;
  const auto gaps = static_cast<double>(std::max<int64_t>(extent - 1, 1));
  const Value distance = iota({old_extent, extent}, 1) * static_cast<double>(old_extent - 1) -
                         iota({old_extent, extent}, 0) * gaps;
  return interpolated(x, axis, cast(distance, weights_for(x)) / gaps);
}

Value resize_pixels(const Value& x, int axis, int64_t extent) {
  if (extent == x.extent(axis)) return x;
  const Shape pairs = {x.extent(axis), extent};
  const auto old_extent = static_cast<double>(pairs[0]);
  const auto pitch = 2 * static_cast<double>(extent);  // of old pixels, in whole numbers
  const Value centres = (iota(pairs, 1, DType::int64) * 2 + 1) * old_extent - pitch / 2;
  const Value inside = minimum(maximum(centres, 0), (old_extent - 1) * pitch);
  const Value distance = inside - iota(pairs, 0, DType::int64) * pitch;
  return interpolated(x, axis, cast(distance, weights_for(x)) / pitch);
}

Value resize_nearest(const Value& x, int axis, int64_t extent) {
  if (extent % x.extent(axis) == 0) return repeat(x, axis, extent / x.extent(axis));
  const Value centres =
      (iota({extent}, 0, DType::int64) * 2 + 1) * static_cast<double>(x.extent(axis));
  const Value sources = map(ScalarOp::quotient, centres, 2 * static_cast<double>(extent));
  return gather(x, align_at(cast(sources, DType::int32), canonical_axis(axis, x.shape()), x.rank()),
                axis);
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
