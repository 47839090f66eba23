// The functions of shapes.h that give views.
#include <algorithm>

#include "anygpu/shapes.h"
#include "arrays/core/operation.h"

namespace ag {
namespace {

Array along(const Array& x, int axis, const Index& index) {
  Indices indices(axis, Slice{});
  indices.push_back(index);
  return viewed(x, view_of(x).indexed(indices));
}

}  // namespace

Array reshape(const Array& x, Shape shape) {
  const Shape asked = shape;
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const int64_t others = std::ranges::count(shape, -1) == 0 ? anygpu::element_count(shape) : 0;
    *open = others > 0 ? x.size() / others : -1;
  }
  if (std::ranges::count(shape, -1) > 0 || anygpu::element_count(shape) != x.size()) {
    fail("reshape: cannot give an array of shape {} the shape {}", x.shape(), asked);
  }
  if (const auto view = view_of(x).reshaped(shape)) return viewed(x, *view);
  return apply({x}, [&](const Values& v) { return reshape(v[0], shape); });
}

Array permute_dims(const Array& x, const Axes& order) {
  anygpu::Axes axes = axes_of(order, x.ndim());
  if (!order.list) std::ranges::reverse(axes);
  if (std::ssize(axes) != x.ndim()) fail("permute_dims: needs an order of all {} axes", x.ndim());
  return viewed(x, view_of(x).permuted(axes));
}

Array matrix_transpose(const Array& x) {
  require_matrices("matrix_transpose", x);
  return swapaxes(x, -1, -2);
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const anygpu::Axes from = axes_of(source, x.ndim());
  const anygpu::Axes to = axes_of(destination, x.ndim());
  if (from.size() != to.size()) fail("moveaxis: needs one destination for each axis");
  std::vector<int> order(x.ndim(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return permute_dims(x, order);
}

Array swapaxes(const Array& x, int first, int second) {
  anygpu::Axes order = anygpu::all_axes(x.ndim());
  std::swap(order[axis_of(first, x.ndim())], order[axis_of(second, x.ndim())]);
  return permute_dims(x, order);
}

Array expand_dims(const Array& x, const Axes& axis) {
  if (!axis.list) fail("expand_dims: needs an axis");
  const int rank = x.ndim() + static_cast<int>(axis.list->size());
  Indices indices(rank, Slice{});
  for (const int added : axes_of(axis, rank)) indices[added] = NewAxis{};
  return viewed(x, view_of(x).indexed(indices));
}

Array squeeze(const Array& x, const Axes& axis) {
  Indices indices(x.ndim(), Slice{});
  for (const int each : axes_of(axis, x.ndim())) {
    if (x.shape()[each] == 1) {
      indices[each] = 0;
    } else if (axis.list) {
      fail("squeeze: axis {} of {} does not have size 1", each, x.shape());
    }
  }
  return viewed(x, view_of(x).indexed(indices));
}

Array flip(const Array& x, const Axes& axis) {
  Indices indices(x.ndim(), Slice{});
  for (const int each : axes_of(axis, x.ndim())) indices[each] = Slice{.step = -1};
  return viewed(x, view_of(x).indexed(indices));
}

Arrays unstack(const Array& x, int axis) {
  axis = axis_of(axis, x.ndim());
  Arrays parts;
  for (int64_t i = 0; i < x.shape()[axis]; ++i) parts.push_back(along(x, axis, i));
  return parts;
}

Arrays split(const Array& x, const Shape& cuts, int axis) {
  axis = axis_of(axis, x.ndim());
  Arrays parts;
  std::optional<int64_t> start;
  for (const int64_t cut : cuts)
    parts.push_back(along(x, axis, Slice{std::exchange(start, cut), cut}));
  parts.push_back(along(x, axis, Slice{start}));
  return parts;
}

bool shares_memory(const Array& a, const Array& b) {
  return Internals::of(a).cell == Internals::of(b).cell;
}

}  // namespace ag
