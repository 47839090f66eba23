// The functions of nn.h that work along axes of space.
#include <algorithm>

#include "anygpu/nn.h"
#include "arrays/core/operation.h"
#include "ops/nn.h"
#include "ops/resizing.h"
#include "support/integers.h"

namespace ag::nn {
namespace {

using anygpu::Window;
using Windows = std::vector<Window>;

anygpu::Axes space_of(const Array& images) {
  if (images.ndim() < 3 || images.ndim() > 5) {
    fail("images are [batch, space..., channels] with one to three axes of space, not {}",
         anygpu::to_string(images.shape()));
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
    fail("{} has {} entries for {} axes of space", name, items.size(), count);
  return items;
}

// "same" pads so that `extents`, divided by the stride, remain.
Windows windows_for(const Shape& sizes, const Sliding& sliding, const Shape& extents) {
  const size_t count = extents.size();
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
    Window window{sizes[i], strides[i], widths[i].first, widths[i].second, dilations[i]};
    if (std::min({window.size, window.stride, window.dilation}) < 1 ||
        std::min(window.before, window.after) < 0) {
      fail("a window's size, stride and dilation must be positive, and its padding not negative");
    }
    if (name != nullptr && *name == "same") {
      const int64_t reach =
          (anygpu::ceil_div(extents[i], window.stride) - 1) * window.stride + window.span();
      const int64_t padding = std::max<int64_t>(reach - extents[i], 0);
      window.before = padding / 2;
      window.after = padding - window.before;
    }
    windows.push_back(window);
  }
  return windows;
}

Shape extents_of(const Array& images) {
  return anygpu::permuted(images.shape(), space_of(images));
}

Shape taps_of(const Array& filters, const Array& images) {
  if (filters.ndim() != images.ndim()) {
    fail(
        "images {} need filters [taps..., input channels, output channels] of as many axes, not {}",
        anygpu::to_string(images.shape()), anygpu::to_string(filters.shape()));
  }
  return {filters.shape().begin(), filters.shape().end() - 2};
}

Windows pool_windows(const Array& x, const Shape& window, Sliding sliding) {
  const Shape extents = extents_of(x);
  if (sliding.stride.empty()) sliding.stride = window;
  return windows_for(for_each_axis("window", window, extents.size()), sliding, extents);
}

}  // namespace

Array conv(const Array& x, const Array& filters, const Sliding& sliding, int64_t groups) {
  const Shape extents = extents_of(x);
  const Windows windows = windows_for(taps_of(filters, x), sliding, extents);
  return apply_to_floats({x, filters},
                         [&](const Values& v) { return convolution(v[0], v[1], windows, groups); });
}

Array conv_transpose(const Array& x, const Array& filters, const Sliding& sliding, int64_t groups) {
  Shape extents = extents_of(x);
  const Shape taps = taps_of(filters, x);
  const Windows plain = windows_for(taps, sliding, extents);
  const auto* name = std::get_if<std::string>(&sliding.padding);
  for (size_t i = 0; i < extents.size(); ++i) {
    const Window& w = plain[i];
    const int64_t reach = (extents[i] - 1) * w.stride + w.span() - w.before - w.after;
    extents[i] = name != nullptr && *name == "same" ? extents[i] * w.stride : reach;
  }
  Shape shape = extents;
  shape.insert(shape.begin(), x.shape()[0]);
  shape.push_back(filters.shape()[filters.ndim() - 2] * groups);
  const Windows windows = windows_for(taps, sliding, extents);
  return apply_to_floats({x, filters}, [&](const Values& v) {
    return convolution_input_gradient(v[0], v[1], shape, windows, groups);
  });
}

Array max_pool(const Array& x, const Shape& window, const Sliding& sliding) {
  const Windows windows = pool_windows(x, window, sliding);
  return apply(
      {x}, [&](const Values& v) { return anygpu::max_pool(v[0], space_of(x), windows).maxima; });
}

Array avg_pool(const Array& x, const Shape& window, const Sliding& sliding) {
  const Windows windows = pool_windows(x, window, sliding);
  return apply_to_floats({x}, [&](const Values& v) {
    const Shape one_plane = anygpu::with_extent(anygpu::with_extent(x.shape(), 0, 1), -1, 1);
    return sum_pool(v[0], space_of(x), windows) /
           sum_pool(anygpu::full(one_plane, 1, v[0].dtype()), space_of(x), windows);
  });
}

Array resize(const Array& x, const Shape& size, std::string_view method) {
  const anygpu::Axes axes = space_of(x);
  const Shape extents = for_each_axis("size", size, axes.size());
  if (method != "nearest" && method != "linear")
    fail("resize: the methods are nearest and linear, not \"{}\"", method);
  if (std::ranges::min(extents) < 1 || std::ranges::min(extents_of(x)) < 1)
    fail("resize: an image needs pixels");
  const auto resize_axes = [&](const Values& v) {
    Value images = v[0];
    for (const int axis : axes) {
      images = (method == "linear" ? anygpu::resize_pixels : anygpu::resize_nearest)(
          images, axis, extents[axis - 1]);
    }
    return images;
  };
  return method == "linear" ? apply_to_floats({x}, resize_axes) : apply({x}, resize_axes);
}

}  // namespace ag::nn
