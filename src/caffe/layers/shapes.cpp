// Layers that only rearrange, repeat or drop elements.
#include <algorithm>

#include "caffe/layers/registry.h"
#include "ops/arrays.h"
#include "ops/selection.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

// Replaces the axes [first, last) of x.
Value with_axes(const Value& x, int first, int last, const Shape& sizes) {
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  shape.insert(shape.end(), x.shape().begin() + last, x.shape().end());
  return reshape(x, shape);
}

// 0 copies the input's size on that axis, and -1 takes the remaining elements.
Shape resolved(const Layer& layer, int first, int last) {
  const auto& dims = layer.options().reshape_param().shape().dim();
  const Value& x = layer.bottom();
  Shape sizes(dims.begin(), dims.end());
  for (int i = 0; i < std::ssize(sizes); ++i) {
    if (sizes[i] != 0) continue;
    if (first + i >= x.rank()) fail("dim: 0 copies an axis that {} lacks", layer.describe_bottom());
    sizes[i] = x.extent(first + i);
  }
  if (std::ranges::count(sizes, -1) > 1) fail("only one dim can be -1");
  const Shape wanted = sizes;
  const int64_t elements = element_count(x.shape(), first, last);
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = 1;
    *rest = elements / std::max<int64_t>(element_count(sizes), 1);
  }
  if (element_count(sizes) != elements) {
    fail("the shape {} cannot hold the {} elements of {}", to_string(wanted), elements,
         layer.describe_bottom());
  }
  return sizes;
}

// Where each top starts, and where the last one ends.
Shape slice_points(const Layer& layer, int64_t size) {
  const auto& given = layer.options().slice_param().slice_point();
  const int tops = layer.options().top_size();
  Shape points = {0};
  if (given.empty()) {
    if (size % tops != 0) {
      fail("{} tops do not divide {} evenly; give slice_point", tops, layer.describe_bottom());
    }
    for (int top = 1; top < tops; ++top) points.push_back(size / tops * top);
  } else if (given.size() != tops - 1) {
    fail("{} tops need {} slice_point, not {}", tops, tops - 1, given.size());
  }
  points.insert(points.end(), given.begin(), given.end());
  if (std::ranges::adjacent_find(points, std::greater_equal()) != points.end() ||
      points.back() > size) {
    fail("each slice_point must be above the one before, and at most {}", size);
  }
  points.push_back(size);
  return points;
}

}  // namespace

Tops flatten_layer(Layer& layer) {
  const proto::FlattenParameter& options = layer.options().flatten_param();
  const Value& x = layer.bottom();
  const int first = canonical_axis(options.axis(), x.shape());
  const int last = canonical_axis(options.end_axis(), x.shape()) + 1;
  if (last < first) fail("end_axis must not come before axis");
  return {with_axes(x, first, last, {element_count(x.shape(), first, last)})};
}

Tops reshape_layer(Layer& layer) {
  const proto::ReshapeParameter& options = layer.options().reshape_param();
  const int rank = layer.bottom().rank();
  const int first = options.axis() >= 0 ? options.axis() : rank + options.axis() + 1;
  const int count = options.num_axes() == -1 ? rank - first : options.num_axes();
  if (first < 0 || count < 0 || count > rank - first) {
    fail("axis {} and num_axes {} do not fit {}", options.axis(), options.num_axes(),
         layer.describe_bottom());
  }
  return {with_axes(layer.bottom(), first, first + count, resolved(layer, first, first + count))};
}

// The axes that `order` leaves out follow in their old order.
Tops permute_layer(Layer& layer) {
  Axes order;
  Axes rest = all_axes(layer.bottom().rank());
  for (const uint32_t axis : layer.options().permute_param().order()) {
    order.push_back(static_cast<int>(axis));
    if (std::erase(rest, order.back()) == 0) {
      fail("order {} is given twice, or is no axis of {}", axis, layer.describe_bottom());
    }
  }
  order.insert(order.end(), rest.begin(), rest.end());
  return {transpose(layer.bottom(), order)};
}

// Channels last, as the convolutions on both sides have them.
Tops shuffle_channel_layer(Layer& layer) {
  const int64_t groups = layer.options().shuffle_channel_param().group();
  const Value x = move_axis(layer.bottom(), 1, -1);
  if (groups == 0 || x.extent(-1) % groups != 0) {
    fail("group {} must divide the channels of {}", groups, layer.describe_bottom());
  }
  const Value grouped = with_axes(x, x.rank() - 1, x.rank(), {groups, x.extent(-1) / groups});
  return {move_axis(reshape(matrix_transpose(grouped), x.shape()), -1, 1)};
}

Tops slice_layer(Layer& layer) {
  const proto::SliceParameter& options = layer.options().slice_param();
  if (options.has_axis() && options.has_slice_dim()) fail("give axis or slice_dim, not both");
  const Value& x = layer.bottom();
  const int axis = canonical_axis(
      options.has_slice_dim() ? static_cast<int>(options.slice_dim()) : options.axis(), x.shape());
  const Shape points = slice_points(layer, x.extent(axis));
  Tops tops;
  for (size_t i = 0; i + 1 < points.size(); ++i) {
    tops.push_back(narrow(x, axis, points[i], points[i + 1] - points[i]));
  }
  return tops;
}

// The second bottom gives only its shape.
Tops crop_layer(Layer& layer) {
  const proto::CropParameter& options = layer.options().crop_param();
  Value x = layer.bottom();
  const int first = canonical_axis(options.axis(), x.shape());
  const int offsets = options.offset_size();
  if (offsets > 1 && offsets != x.rank() - first) {
    fail("give offset once, or once for each of the {} cropped axes", x.rank() - first);
  }
  for (int axis = first; axis < x.rank(); ++axis) {
    const int64_t offset = offsets == 0 ? 0 : options.offset(offsets == 1 ? 0 : axis - first);
    if (axis >= layer.bottom(1).rank() || offset + layer.bottom(1).extent(axis) > x.extent(axis)) {
      fail("{} does not fit into {} at offset {} of axis {}", layer.describe_bottom(1),
           layer.describe_bottom(0), offset, axis);
    }
    x = narrow(x, axis, offset, layer.bottom(1).extent(axis));
  }
  return {x};
}

Tops tile_layer(Layer& layer) {
  const proto::TileParameter& options = layer.options().tile_param();
  if (options.tiles() < 1) fail("tile_param needs tiles of at least 1");
  const Value& x = layer.bottom();
  const int axis = canonical_axis(options.axis(), x.shape());
  Shape repeated = x.shape();
  repeated.insert(repeated.begin() + axis, options.tiles());
  return {with_axes(broadcast_to(with_axes(x, axis, axis, {1}), repeated), axis, axis + 2,
                    {options.tiles() * x.extent(axis)})};
}

Tops batch_reindex_layer(Layer& layer) {
  if (layer.bottom(1).rank() != 1) {
    fail("the indices {} must have one axis", layer.describe_bottom(1));
  }
  const Value& x = layer.bottom();
  return {take_rows(x, layer.checked_labels(layer.bottom(1), x.extent(0), {}))};
}

Tops split_layer(Layer& layer) {
  Tops tops(layer.options().top_size(), layer.bottom());
  return tops;
}

// Consuming a blob is what keeps it out of the net's outputs.
Tops silence_layer(Layer& /*layer*/) {
  return {full({}, 0)};
}

}  // namespace anygpu::caffe
