// NumPy-style functions, composed from the primitives.
#pragma once

#include "graph/operators.h"

namespace anygpu {

// Reductions keep the reduced axes, with extent 1, so that the result broadcasts against x.
Value sum(const Value& x, const Axes& axes);
Value mean(const Value& x, const Axes& axes);
Value max(const Value& x, const Axes& axes);

// The sum of all elements, as a scalar.
Value total(const Value& x);

// Every axis of x but one.
Axes other_axes(const Value& x, int axis);

// Sums the axes along which `shape` was broadcast to x's shape.
Value sum_to(const Value& x, const Shape& shape);

// `count` elements along `axis`, from `start` on.
Value narrow(const Value& x, int axis, int64_t start, int64_t count);

Value move_axis(const Value& x, int from, int to);

// Swaps the last two axes.
Value matrix_transpose(const Value& x);

// Gives x leading and trailing axes of extent 1, so that it lines up with the axes from `axis` on
// of a tensor of rank `rank`.
Value align_at(const Value& x, int axis, int rank);

// Gives x an axis of extent 1, which becomes `axis`.
Value with_unit_axis(const Value& x, int axis);

// Whether each element lies on the diagonal of the last two axes.
Value on_diagonal(const Shape& shape);

// Each element's position in row-major order.
Value flat_positions(const Shape& shape, DType dtype);

// Whether 0 <= position < extent.
Value is_within(const Value& positions, int64_t extent);

// The same shape with another extent along one axis.
Shape with_extent(Shape shape, int axis, int64_t extent);

// A vector of known numbers, held in kernel text. Meant for a handful of them.
Value small_constant(const std::vector<double>& values);

}  // namespace anygpu
