#include <algorithm>
#include <limits>

#include "caffe/layers/geometry.h"
#include "caffe/layers/registry.h"
#include "ops/nn.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::caffe {
namespace {

using PoolOptions = proto::PoolingParameter;
using Windows = std::vector<Window>;

Axes image_axes() {
  return {2, 3};
}

// Caffe rounds the output size up, so the last window may overhang the padding.
Windows rounded_windows(const Layer& layer, const PoolOptions& options) {
  const Shape space = {layer.images().extent(2), layer.images().extent(3)};
  Windows windows = stated_windows(options, space);
  const bool is_padded = windows[0].before > 0 || windows[1].before > 0;
  const bool rounds_up = options.round_mode() == PoolOptions::CEIL && options.ceil_mode();
  const auto divide = rounds_up ? ceil_div : floor_div;
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    int64_t last = divide(space[i] + 2 * window.before - window.size, window.stride);
    if (is_padded && last * window.stride >= space[i] + window.before) --last;
    if (last < 0) fail_to_fit(windows, space, layer.options().bottom(0));
    window.after =
        std::max<int64_t>(last * window.stride + window.size - window.before - space[i], 0);
  }
  return windows;
}

// Where each window along an axis of `pooled` starts, counted from the start of the padding.
Value window_starts(const Value& pooled, int axis, const Window& window) {
  const Value indices = iota({pooled.extent(axis)}, 0, DType::float32);
  return align_at(indices, axis, pooled.rank()) * static_cast<double>(window.stride);
}

// The divisor counts the stated padding, but not the overhang beyond it.
Value average_pool(const Value& x, const Windows& windows) {
  const Value sums = sum_pool(x, image_axes(), windows);
  if (windows[0].after <= windows[0].before && windows[1].after <= windows[1].before) {
    return sums * (1 / static_cast<double>(windows[0].size * windows[1].size));
  }
  const auto taps_inside = [&](int axis) {
    const Window& window = windows[axis - 2];
    const auto end = static_cast<double>(x.extent(axis) + 2 * window.before);
    const Value room = end - window_starts(sums, axis, window);
    return maximum(minimum(room, static_cast<double>(window.size)), 1);
  };
  return sums / (taps_inside(2) * taps_inside(3));
}

// Returns the flat index of each maximum within its image plane.
Value argmax_indices(const Value& x, const MaxPool& pool, const Windows& windows) {
  const auto width = static_cast<double>(windows[1].size);
  const Value tap = cast(pool.winners, DType::float32);
  const Value tap_row = cast(cast((tap + 0.5) / width, DType::int32), DType::float32);
  const auto in_image = [&](int axis, const Value& offset) {
    const Window& window = windows[axis - 2];
    return window_starts(tap, axis, window) + offset - static_cast<double>(window.before);
  };
  return in_image(2, tap_row) * static_cast<double>(x.extent(3)) +
         in_image(3, tap - tap_row * width);
}

// With a stride above its size, the last window may lie wholly behind the image.
Tops maxima_and_mask(const Value& x, const Windows& windows) {
  const MaxPool pool = max_pool(x, image_axes(), windows);
  const Value mask = argmax_indices(x, pool, windows);
  if (windows[0].after < windows[0].size && windows[1].after < windows[1].size) {
    return {pool.maxima, mask};
  }
  const Value is_empty = less(pool.maxima, -std::numeric_limits<float>::max());
  return {where(is_empty, -std::numeric_limits<float>::max(), pool.maxima),
          where(is_empty, -1, mask)};
}

// Picks each tap with a probability in proportion to its value. Dividing the values by exponential
// random numbers and taking the largest does just that.
Value sample_pool(const Value& x, const Windows& windows, const RandomKey& key) {
  const Value patches = sliding_windows(x, image_axes(), windows, 0);
  const Shape pooled(patches.shape().begin(), patches.shape().begin() + 4);
  Shape shape = pooled;
  shape.push_back(windows[0].size * windows[1].size);
  const Value taps = reshape(patches, shape);
  const Value scores =
      taps / (std::numeric_limits<float>::epsilon() - log(1 - random_uniform(key, shape)));
  const Value picks = max_pool(scores, {4}, {{.size = shape[4]}}).winners;
  return reshape(score_of_label(taps, cast(picks, DType::int32), 4), pooled);
}

// The expected result of sample_pool().
Value weighted_pool(const Value& x, const Windows& windows) {
  return sum_pool(x * x, image_axes(), windows) /
         (sum_pool(x, image_axes(), windows) + std::numeric_limits<float>::min());
}

Tops pooled(Layer& layer, const PoolOptions& options) {
  const Value& x = layer.images();
  const Windows windows = rounded_windows(layer, options);
  if (options.pool() == proto::MAX) return maxima_and_mask(x, windows);
  if (layer.options().top_size() > 1) fail("only MAX pooling has a second top");
  if (options.pool() == proto::AVE) {
    return {options.global_pooling() ? mean(x, image_axes()) : average_pool(x, windows)};
  }
  return {layer.is_training() ? sample_pool(x, windows, layer.random_key())
                              : weighted_pool(x, windows)};
}

// Windows that cut each axis of `x` into `bins`.
PoolOptions binning(const Value& x, int64_t bins, proto::PoolMethod method) {
  PoolOptions options;
  options.set_pool(method);
  const auto size = [&](int axis) { return static_cast<uint32_t>(ceil_div(x.extent(axis), bins)); };
  const auto pad = [&](int axis) {
    return static_cast<uint32_t>(ceil_div(size(axis) * bins - x.extent(axis), 2));
  };
  if (pad(2) >= size(2) || pad(3) >= size(3)) {
    fail("{} by {} pixels cannot be cut into {} bins a side; lower pyramid_height", x.extent(2),
         x.extent(3), bins);
  }
  options.set_kernel_h(size(2));
  options.set_kernel_w(size(3));
  options.set_stride_h(size(2));
  options.set_stride_w(size(3));
  options.set_pad_h(pad(2));
  options.set_pad_w(pad(3));
  return options;
}

}  // namespace

Windows stated_windows(const PoolOptions& options, const Shape& space) {
  const Shape strides = window_option(options, "stride", 2, 1, 1);
  const Shape pads = window_option(options, "pad", 2, 0, 0);
  const bool has_kernel =
      options.has_kernel_size() || options.has_kernel_h() || options.has_kernel_w();
  if (options.global_pooling() && (has_kernel || strides != Shape{1, 1} || pads != Shape{0, 0})) {
    fail("global_pooling takes no kernel size, stride or pad");
  }
  const Shape sizes =
      options.global_pooling() ? space : window_option(options, "kernel_size", 2, {}, 1);
  if (pads[0] >= sizes[0] || pads[1] >= sizes[1]) fail("pad must be smaller than the kernel");
  if (options.pool() == proto::STOCHASTIC && pads != Shape{0, 0})
    fail("STOCHASTIC pooling takes no pad");
  return {{sizes[0], strides[0], pads[0], pads[0]}, {sizes[1], strides[1], pads[1], pads[1]}};
}

Tops pooling_layer(Layer& layer) {
  return pooled(layer, layer.options().pooling_param());
}

Tops spp_layer(Layer& layer) {
  const proto::SPPParameter& options = layer.options().spp_param();
  if (options.pyramid_height() == 0) fail("spp_param needs a pyramid_height of at least 1");
  std::vector<Value> levels;
  for (int64_t bins = 1; levels.size() < options.pyramid_height(); bins *= 2) {
    const Value y = pooled(layer, binning(layer.images(), bins, options.pool()))[0];
    if (options.pyramid_height() == 1) return {y};
    levels.push_back(reshape(y, {y.extent(0), element_count(y.shape(), 1, 4)}));
  }
  return {concat(levels, 1)};
}

}  // namespace anygpu::caffe
