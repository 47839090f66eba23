#include "caffe/layers/geometry.h"
#include "caffe/layers/registry.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using ConvolutionOptions = proto::ConvolutionParameter;

std::vector<Window> windows_of(const ConvolutionOptions& o, int axes) {
  const Shape sizes = window_option(o, "kernel_size", axes, {}, 1);
  const Shape strides = window_option(o, "stride", axes, 1, 1);
  const Shape pads = window_option(o, "pad", axes, 0, 0);
  const Shape dilations = window_option(o, "dilation", axes, 1, 1);
  std::vector<Window> windows(axes);
  for (int i = 0; i < axes; ++i) {
    windows[i] = {sizes[i], strides[i], pads[i], pads[i], dilations[i]};
  }
  return windows;
}

// Caffe's filters are [outputs, inputs per group, taps...], and the device's are
// [taps..., inputs per group, outputs].
// A deconvolution has the filters of the convolution that goes the other way.
Value filters_of(Layer& layer, const ConvolutionOptions& options, int64_t channels,
                 const std::vector<Window>& windows, bool reversed) {
  const int64_t outputs = options.num_output();
  const int64_t groups = options.group();
  if (outputs == 0) fail("convolution_param needs a num_output of at least 1");
  if (groups == 0 || channels % groups != 0 || outputs % groups != 0) {
    fail("group {} must divide both num_output {} and the {} channels of {}", groups, outputs,
         channels, layer.describe_bottom());
  }
  Shape shape = reversed ? Shape{channels, outputs / groups} : Shape{outputs, channels / groups};
  Axes order;
  for (const Window& window : windows) {
    order.push_back(static_cast<int>(shape.size()));
    shape.push_back(window.size);
  }
  order.insert(order.end(), {1, 0});
  return layer.parameter(shape, options.weight_filler(), Layout::transposed(shape, order));
}

// Replaces the axes of `x` before `axis` by `leading`.
Value with_leading_axes(const Value& x, int axis, Shape leading) {
  leading.insert(leading.end(), x.shape().begin() + axis, x.shape().end());
  return reshape(x, leading);
}

// How the layer's options divide its input: [batch..., channels, space...].
struct Images {
  explicit Images(const Layer& layer)
      : shape(layer.bottom().shape()),
        axis(canonical_axis(layer.options().convolution_param().axis(), shape)),
        batch(shape.begin(), shape.begin() + axis),
        space(shape.begin() + axis + 1, shape.end()) {
    if (space.empty()) fail("its input {} has no spatial axis", layer.describe_bottom());
    windows = windows_of(layer.options().convolution_param(), static_cast<int>(space.size()));
  }

  void check_windows_fit(const Layer& layer) const {
    for (size_t i = 0; i < space.size(); ++i) {
      if (!windows[i].fits(space[i])) fail_to_fit(windows, space, layer.options().bottom(0));
    }
  }

  Value channels_last(const Value& x) const {
    return move_axis(with_leading_axes(x, axis, {element_count(batch)}), 1, -1);
  }

  Value in_caffe_order(const Value& y) const {
    return with_leading_axes(move_axis(y, -1, 1), 1, batch);
  }

  Shape shape;
  int axis;
  Shape batch;
  Shape space;
  std::vector<Window> windows;
};

// Gives each bottom, channels last, to `convolve`, and adds the bias.
template <typename Convolve>
Tops convolved(Layer& layer, const ConvolutionOptions& options, const Images& images,
               const Convolve& convolve) {
  if (layer.options().top_size() != layer.options().bottom_size()) {
    fail("{} takes one top per bottom", layer.options().type());
  }
  const Value bias = options.bias_term()
                         ? layer.parameter({options.num_output()}, options.bias_filler())
                         : Value();
  Tops tops;
  for (const Value& x : layer.bottoms()) {
    if (x.shape() != images.shape) {
      fail("all its inputs must have the shape of {}", layer.describe_bottom());
    }
    const Value y = convolve(images.channels_last(x));
    tops.push_back(images.in_caffe_order(bias ? y + bias : y));
  }
  return tops;
}

Tops convolution_with(Layer& layer, const ConvolutionOptions& options) {
  const Images images(layer);
  images.check_windows_fit(layer);
  const Value filters =
      filters_of(layer, options, images.shape[images.axis], images.windows, false);
  return convolved(layer, options, images, [&](const Value& x) {
    return convolution(x, filters, images.windows, options.group());
  });
}

}  // namespace

Tops convolution_layer(Layer& layer) {
  return convolution_with(layer, layer.options().convolution_param());
}

// One filter per channel, whatever num_output and group say.
Tops convolution_depthwise_layer(Layer& layer) {
  ConvolutionOptions options = layer.options().convolution_param();
  options.set_group(static_cast<uint32_t>(layer.bottom().extent(options.axis())));
  options.set_num_output(options.group());
  return convolution_with(layer, options);
}

Tops deconvolution_layer(Layer& layer) {
  const ConvolutionOptions& options = layer.options().convolution_param();
  const Images images(layer);
  Shape result = {element_count(images.batch)};
  for (size_t i = 0; i < images.space.size(); ++i) {
    const Window& window = images.windows[i];
    result.push_back((images.space[i] - 1) * window.stride + window.span() - 2 * window.before);
    if (result.back() < 1) fail("pad {} leaves nothing of its output", window.before);
  }
  result.push_back(options.num_output());
  const Value filters = filters_of(layer, options, images.shape[images.axis], images.windows, true);
  return convolved(layer, options, images, [&](const Value& x) {
    return convolution_input_gradient(x, filters, result, images.windows, options.group());
  });
}

Tops im2col_layer(Layer& layer) {
  const Images images(layer);
  images.check_windows_fit(layer);
  const Value x = images.channels_last(layer.bottom());
  Axes space = all_axes(x.rank() - 1);
  space.erase(space.begin());
  const Value patches = sliding_windows(x, space, images.windows, 0);
  Shape shape(patches.shape().begin(), patches.shape().begin() + x.rank());
  shape.back() = element_count(patches.shape(), x.rank() - 1, patches.rank());
  return {images.in_caffe_order(reshape(patches, shape))};
}

}  // namespace anygpu::caffe
