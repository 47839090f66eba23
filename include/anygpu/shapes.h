// Functions that move elements, and change none.
#pragma once

#include <utility>

#include "anygpu/array.h"

namespace ag {

// These return views. reshape() returns one if the elements are contiguous, or if only axes of size
// 1 change. One of its sizes may be -1.
Array reshape(const Array& x, Shape shape);
Array permute_dims(const Array& x, const Axes& order = {});  // by default in reverse
Array matrix_transpose(const Array& x);
Array moveaxis(const Array& x, const Axes& source, const Axes& destination);
Array swapaxes(const Array& x, int first, int second);
Array expand_dims(const Array& x, const Axes& axis = 0);
Array squeeze(const Array& x, const Axes& axis = {});
Array flip(const Array& x, const Axes& axis = {});
Arrays unstack(const Array& x, int axis = 0);
Arrays split(const Array& x, const Shape& cuts, int axis = 0);

bool shares_memory(const Array& a, const Array& b);

Shape broadcast_shapes(const std::vector<Shape>& shapes);
Array broadcast_to(const Array& x, const Shape& shape);
Arrays broadcast_arrays(const Arrays& arrays);

// Without an axis, these work on the flattened array.
Array concat(const Arrays& arrays, std::optional<int> axis = 0);
Array roll(const Array& x, const Shape& shifts, const Axes& axis = {});
Array repeat(const Array& x, const Array& repeats, std::optional<int> axis = {});
Array take(const Array& x, const Array& indices, std::optional<int> axis = {});

Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

// A copy of x in which `values` replace the block that begins at `starts`. That has an integer
// scalar for each axis.
Array update_slice(const Array& x, const Array& values, const Arrays& starts);

Array stack(const Arrays& arrays, int axis = 0);
Array tile(const Array& x, const Shape& repetitions);
Array diagonal(const Array& x, int64_t offset = 0);  // of the last two axes

// The padding before and after each axis. The modes are constant, edge, reflect, symmetric and
// wrap.
using Widths = std::vector<std::pair<int64_t, int64_t>>;
Array pad(const Array& x, const Widths& widths, std::string_view mode = "constant",
          const Array& value = false);

}  // namespace ag
