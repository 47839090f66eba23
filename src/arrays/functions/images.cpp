// The functions of nn.h on images: convolution, pooling, resizing and colour spaces.
#include <algorithm>

#include "anygpu/nn.h"
#include "arrays/core/operation.h"
#include "ops/color_spaces.h"
#include "ops/nn.h"
#include "ops/resizing.h"
#include "support/integers.h"

namespace ag::nn {
namespace {

using anygpu::Interpolation;
using anygpu::Window;
using Windows = std::vector<Window>;

anygpu::Axes spatial_axes(const Array& images) {
  if (images.ndim() < 3 || images.ndim() > 5) {
    fail("images are [batch, space..., channels] with one to three spatial axes, not {}",
         images.shape());
  }
  anygpu::Axes axes = anygpu::all_axes(images.ndim() - 1);
  axes.erase(axes.begin());
  return axes;
}

template <typename Item>
std::vector<Item> for_each_axis(std::string_view name, const std::vector<Item>& items,
                                size_t count) {
  if (items.size() == 1) return std::vector(count, items[0]);
  if (items.size() != count)
    fail("{} has {} entries for {} spatial axes", name, items.size(), count);
  return items;
}

// For images of that spatial size. "same" pads so that the result has ceil(size / stride) pixels.
Windows windows_for(const Shape& taps, const Sliding& sliding, const Shape& size) {
  const size_t count = size.size();
  const Shape strides =
      for_each_axis("stride", sliding.stride.empty() ? Shape{1} : sliding.stride, count);
  const Shape dilations =
      for_each_axis("dilation", sliding.dilation.empty() ? Shape{1} : sliding.dilation, count);
  const auto* name = std::get_if<std::string>(&sliding.padding);
  if (name != nullptr && *name != "valid" && *name != "same")
    fail("the padding is \"valid\", \"same\" or numbers, not \"{}\"", *name);
  const Widths widths = name != nullptr
                            ? Widths(count)
                            : for_each_axis("padding", std::get<Widths>(sliding.padding), count);
  Windows windows;
  for (size_t i = 0; i < count; ++i) {
    Window window{taps[i], strides[i], widths[i].first, widths[i].second, dilations[i]};
    if (std::min({window.size, window.stride, window.dilation}) < 1 ||
        std::min(window.before, window.after) < 0) {
      fail("a window's size, stride and dilation must be positive, and its padding not negative");
    }
    if (name != nullptr && *name == "same") {
      const int64_t reach =
          (anygpu::ceil_div(size[i], window.stride) - 1) * window.stride + window.span();
      const int64_t padding = std::max<int64_t>(reach - size[i], 0);
      window.before = padding / 2;
      window.after = padding - window.before;
    }
    windows.push_back(window);
  }
  return windows;
}

Shape spatial_size(const Array& images) {
  return anygpu::permuted(images.shape(), spatial_axes(images));
}

Shape taps_of(const Array& filters, const Array& images) {
  if (filters.ndim() != images.ndim()) {
    fail(
        "images {} need filters [taps..., input channels, output channels] of as many axes, not {}",
        images.shape(), filters.shape());
  }
  return {filters.shape().begin(), filters.shape().end() - 2};
}

Windows windows_over(const Array& x, const Shape& window, Sliding sliding,
                     const Shape& default_stride) {
  const Shape size = spatial_size(x);
  if (sliding.stride.empty()) sliding.stride = default_stride;
  return windows_for(for_each_axis("window", window, size.size()), sliding, size);
}

Shape image_shape(int64_t batch, const Shape& size, int64_t channels) {
  return anygpu::concatenated({batch}, anygpu::concatenated(size, {channels}));
}

// The enumerator whose value is the index of `name` in `names`.
template <typename Enum>
Enum parse_choice(std::string_view what, std::string_view name,
                  std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail("{} is one of {}, not \"{}\"", what, fmt::join(names, ", "), name);
  return static_cast<Enum>(found - names.begin());
}

Interpolation interpolation_named(std::string_view name) {
  return parse_choice<Interpolation>("the method", name,
                                     {"nearest", "linear", "cubic", "lanczos3", "lanczos5"});
}

Array convert_colors(std::string_view function, const Array& x, Value (*convert)(const Value&)) {
  if (x.ndim() == 0 || x.shape().back() != 3)
    fail("{}: the last axis of {} must have size 3", function, x.shape());
  return apply_to_floats({x}, [&](const Values& v) { return convert(v[0]); });
}

void require_blocks(std::string_view function, const Array& x, int64_t block_size) {
  if (x.ndim() != 4 || block_size < 1) {
    fail("{}: needs images of four axes and a positive block size, not {} and {}", function,
         x.shape(), block_size);
  }
}

}  // namespace

Array conv(const Array& x, const Array& filters, const Sliding& sliding, int64_t groups) {
  const Shape size = spatial_size(x);
  const Windows windows = windows_for(taps_of(filters, x), sliding, size);
  return apply_to_floats({x, filters},
                         [&](const Values& v) { return convolution(v[0], v[1], windows, groups); });
}

Array conv_transpose(const Array& x, const Array& filters, const Sliding& sliding, int64_t groups,
                     const Shape& output_size) {
  Shape size = spatial_size(x);
  const Shape taps = taps_of(filters, x);
  const Windows plain = windows_for(taps, sliding, size);
  const auto* name = std::get_if<std::string>(&sliding.padding);
  for (size_t i = 0; i < size.size(); ++i) {
    const Window& w = plain[i];
    const int64_t reach = (size[i] - 1) * w.stride + w.span() - w.before - w.after;
    size[i] = name != nullptr && *name == "same" ? size[i] * w.stride : reach;
  }
  if (!output_size.empty()) size = for_each_axis("output_size", output_size, size.size());
  const Windows windows = windows_for(taps, sliding, size);
  Shape needed;
  for (size_t i = 0; i < size.size(); ++i) needed.push_back(windows[i].positions(size[i]));
  needed = image_shape(x.shape()[0], needed, filters.shape().back());
  if (x.shape() != needed) {
    fail("conv_transpose: an output of size {} needs an input of shape {}, not {}", size, needed,
         x.shape());
  }
  const Shape shape = image_shape(x.shape()[0], size, filters.shape()[x.ndim() - 2] * groups);
  return apply_to_floats({x, filters}, [&](const Values& v) {
    return convolution_input_gradient(v[0], v[1], shape, windows, groups);
  });
}

Array max_pool(const Array& x, const Shape& window, const Sliding& sliding) {
  const Windows windows = windows_over(x, window, sliding, window);
  return apply({x}, [&](const Values& v) {
    return anygpu::max_pool(v[0], spatial_axes(x), windows).maxima;
  });
}

Array sum_pool(const Array& x, const Shape& window, const Sliding& sliding) {
  const Windows windows = windows_over(x, window, sliding, window);
  return apply(
      {x}, [&](const Values& v) { return anygpu::sum_pool(v[0], spatial_axes(x), windows); },
      x.dtype() == DType::boolean ? DType::int32 : x.dtype());
}

Array avg_pool(const Array& x, const Shape& window, const Sliding& sliding, bool count_padding) {
  const Windows windows = windows_over(x, window, sliding, window);
  return apply_to_floats({x}, [&](const Values& v) {
    return average_pool(v[0], spatial_axes(x), windows, count_padding);
  });
}

Array sliding_windows(const Array& x, const Shape& window, const Sliding& sliding) {
  const Windows windows = windows_over(x, window, sliding, {1});
  return apply({x}, [&](const Values& v) {
    return anygpu::sliding_windows(v[0], spatial_axes(x), windows, 0);
  });
}

Array overlap_add(const Array& windows, const Shape& size, const Sliding& sliding) {
  const Shape& given = windows.shape();
  const int rank = windows.ndim() / 2 - 1;
  if (rank < 1 || windows.ndim() % 2 != 0) {
    fail("overlap_add: windows are [batch, space..., channels, taps...], not {}", given);
  }
  const Shape space = for_each_axis("size", size, rank);
  const Windows geometry = windows_for({given.end() - rank, given.end()}, sliding, space);
  anygpu::Axes axes = anygpu::all_axes(rank + 1);
  axes.erase(axes.begin());
  return apply({windows}, [&](const Values& v) {
    return anygpu::overlap_add(v[0], axes, geometry, image_shape(given[0], space, given[rank + 1]));
  });
}

Array resize(const Array& x, const Shape& size, std::string_view method,
             std::string_view coordinate_mode, bool antialias, bool float32_scale) {
  const anygpu::Axes axes = spatial_axes(x);
  const Shape sizes = for_each_axis("size", size, axes.size());
  const anygpu::ResizeOptions options = {
      interpolation_named(method),
      parse_choice<anygpu::CoordinateMode>("the coordinate mode", coordinate_mode,
                                           {"half_pixel", "asymmetric", "align_corners"}),
      antialias, float32_scale};
  const bool is_nearest = options.method == Interpolation::nearest;
  if (is_nearest && antialias) fail("resize: the method nearest has no antialiasing");
  if (std::ranges::min(sizes) < 1 || std::ranges::min(spatial_size(x)) < 1)
    fail("resize: an image needs pixels");
  const auto resize_axes = [&](const Values& v) {
    Value images = v[0];
    for (const int axis : axes) images = anygpu::resize(images, axis, sizes[axis - 1], options);
    return images;
  };
  return is_nearest ? apply({x}, resize_axes) : apply_to_floats({x}, resize_axes);
}

Array resample(const Array& x, const Array& coordinates, int axis, std::string_view method,
               const Array& width) {
  const Interpolation filter = interpolation_named(method);
  if (filter == Interpolation::nearest) fail("resample: for the nearest pixel, use take");
  if (coordinates.ndim() != 1 || width.ndim() != 0)
    fail("resample: the coordinates must be a vector, and the width a scalar");
  const auto interpolate = [&](const Values& v) {
    return cast(anygpu::resample(v[0], axis_of(axis, x.ndim()), v[1], filter, v[2]),
                inexact(x.dtype()));
  };
  return apply({x, coordinates, width}, interpolate, at_least_float32(x.dtype()));
}

Array depth_to_space(const Array& x, int64_t block_size, bool channel_major) {
  require_blocks("depth_to_space", x, block_size);
  const Shape& s = x.shape();
  const int64_t b = block_size;
  const int64_t c = s[3] / (b * b);
  const Array blocks = channel_major ? moveaxis(reshape(x, {s[0], s[1], s[2], c, b, b}), {3}, {5})
                                     : reshape(x, {s[0], s[1], s[2], b, b, c});
  return reshape(swapaxes(blocks, 2, 3), {s[0], s[1] * b, s[2] * b, c});
}

Array space_to_depth(const Array& x, int64_t block_size, bool channel_major) {
  require_blocks("space_to_depth", x, block_size);
  const Shape& s = x.shape();
  const int64_t b = block_size;
  const Array blocks = swapaxes(reshape(x, {s[0], s[1] / b, b, s[2] / b, b, s[3]}), 2, 3);
  return reshape(channel_major ? moveaxis(blocks, {5}, {3}) : blocks,
                 {s[0], s[1] / b, s[2] / b, s[3] * b * b});
}

Array rgb_to_hsv(const Array& x) {
  return convert_colors("rgb_to_hsv", x, anygpu::rgb_to_hsv);
}

Array hsv_to_rgb(const Array& x) {
  return convert_colors("hsv_to_rgb", x, anygpu::hsv_to_rgb);
}

Array rgb_to_grayscale(const Array& x) {
  return convert_colors("rgb_to_grayscale", x, anygpu::rgb_to_grayscale);
}

}  // namespace ag::nn
