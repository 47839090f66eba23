#include "ops/arrays.h"

namespace anygpu {

Value sum(const Value& x, const Axes& axes) {
  return reduce(Reduction::sum, x, axes);
}

Value mean(const Value& x, const Axes& axes) {
  const Value sums = sum(x, axes);
  return sums * (static_cast<double>(sums.size()) / static_cast<double>(x.size()));
}

Value max(const Value& x, const Axes& axes) {
  return reduce(Reduction::max, x, axes);
}

Value total(const Value& x) {
  return reshape(sum(x, all_axes(x.rank())), {});
}

Axes other_axes(const Value& x, int axis) {
  Axes axes = all_axes(x.rank());
  axes.erase(axes.begin() + canonical_axis(axis, x.shape()));
  return axes;
}

Value sum_to(const Value& x, const Shape& shape) {
  const int added = x.rank() - static_cast<int>(shape.size());
  Axes axes = all_axes(x.rank());
  std::erase_if(axes, [&](int axis) { return axis >= added && shape[axis - added] != 1; });
  return reshape(sum(x, axes), shape);
}

Value narrow(const Value& x, int axis, int64_t start, int64_t count) {
  axis = canonical_axis(axis, x.shape());
  Shape starts(x.rank(), 0);
  Shape shape = x.shape();
  starts[axis] = start;
  shape[axis] = count;
  return slice(x, starts, Shape(x.rank(), 1), shape);
}

Value move_axis(const Value& x, int from, int to) {
  Axes order = other_axes(x, from);
  order.insert(order.begin() + canonical_axis(to, x.shape()), canonical_axis(from, x.shape()));
  return transpose(x, order);
}

Value matrix_transpose(const Value& x) {
  return move_axis(x, -1, -2);
}

Value align_at(const Value& x, int axis, int rank) {
  Shape shape = concatenated(Shape(axis, 1), x.shape());
  shape.resize(rank, 1);
  return reshape(x, shape);
}

Value with_unit_axis(const Value& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value on_diagonal(const Shape& shape) {
  return equal(iota(shape, -1), iota(shape, -2));
}

Value flat_indices(const Shape& shape, DType dtype) {
  return cast(reshape(iota({element_count(shape)}, 0), shape), dtype);
}

Value is_within(const Value& indices, int64_t size) {
  return logical_and(less_equal(0, indices), less(indices, size));
}

Shape with_extent(Shape shape, int axis, int64_t size) {
  shape[canonical_axis(axis, shape)] = size;
  return shape;
}

}  // namespace anygpu
