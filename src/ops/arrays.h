// NumPy-style functions, composed from the primitives.
#pragma once

#include "graph/operators.h"

namespace anygpu {

// Reductions keep the reduced axes, with size 1, so that the result broadcasts against x.
Value sum(const Value& x, const Axes& axes);
Value mean(const Value& x, const Axes& axes);
Value max(const Value& x, const Axes& axes);

// The sum of all elements, as a scalar.
Value total(const Value& x);

// Every axis of x but one.
Axes other_axes(const Value& x, int axis);

// The adjoint of broadcasting: sums x down to `shape`.
Value sum_to(const Value& x, const Shape& shape);

// `count` elements along `axis`, from `start` on.
Value narrow(const Value& x, int axis, int64_t start, int64_t count);

Value move_axis(const Value& x, int from, int to);

// Swaps the last two axes.
Value matrix_transpose(const Value& x);

// Adds leading and trailing axes of size 1, so that the result has `rank` axes and x's first axis
// becomes `axis`.
Value align_at(const Value& x, int axis, int rank);

// Inserts an axis of size 1, like NumPy's expand_dims.
Value with_unit_axis(const Value& x, int axis);

// Whether each element lies on the diagonal of the last two axes.
Value on_diagonal(const Shape& shape);

// Each element's index in row-major order.
Value flat_indices(const Shape& shape, DType dtype);

// Whether 0 <= index < size.
Value is_within(const Value& indices, int64_t size);

// The same shape with another size along one axis.
Shape with_extent(Shape shape, int axis, int64_t size);

}  // namespace anygpu
