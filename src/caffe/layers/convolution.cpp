#include "caffe/layers/catalog.h"
#include "caffe/layers/geometry.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using Options = proto::ConvolutionParameter;

Shape listed(const google::protobuf::RepeatedField<uint32_t>& values) {
  return {values.begin(), values.end()};
}

std::vector<Window> windows_of(const Options& o, int axes) {
  const Shape sizes =
      WindowOption{"kernel_size", listed(o.kernel_size()), if_given(o.has_kernel_h(), o.kernel_h()),
                   if_given(o.has_kernel_w(), o.kernel_w())}
          .per_axis(axes, {}, 1);
  const Shape strides =
      WindowOption{"stride", listed(o.stride()), if_given(o.has_stride_h(), o.stride_h()),
                   if_given(o.has_stride_w(), o.stride_w())}
          .per_axis(axes, 1, 1);
  const Shape pads = WindowOption{"pad", listed(o.pad()), if_given(o.has_pad_h(), o.pad_h()),
                                  if_given(o.has_pad_w(), o.pad_w())}
                         .per_axis(axes, 0, 0);
  const Shape dilations = WindowOption{"dilation", listed(o.dilation())}.per_axis(axes, 1, 1);
  std::vector<Window> windows(axes);
  for (int i = 0; i < axes; ++i) {
    windows[i] = {sizes[i], strides[i], pads[i], pads[i], dilations[i]};
  }
  return windows;
}

// Caffe's filters are [outputs, inputs per group, taps...], and the device's are
// [taps..., inputs per group, outputs].
Value filters_of(Layer& layer, int64_t channels, const std::vector<Window>& windows) {
  const Options& options = layer.options().convolution_param();
  const int64_t outputs = options.num_output();
  const int64_t groups = options.group();
  if (outputs == 0) fail("convolution_param needs a num_output of at least 1");
  if (groups == 0 || channels % groups != 0 || outputs % groups != 0) {
    fail("group {} must divide both num_output {} and the {} channels of {}", groups, outputs,
         channels, layer.describe_bottom());
  }
  Shape shape = {outputs, channels / groups};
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

}  // namespace

Tops convolution_layer(Layer& layer) {
  const Options& options = layer.options().convolution_param();
  if (layer.options().top_size() != layer.options().bottom_size()) {
    fail("Convolution takes one top per bottom");
  }
  const Shape& shape = layer.bottom().shape();
  const int axis = canonical_axis(options.axis(), shape);
  const Shape batch(shape.begin(), shape.begin() + axis);
  const Shape space(shape.begin() + axis + 1, shape.end());
  if (space.empty()) fail("its input {} has no spatial axis", layer.describe_bottom());

  const std::vector<Window> windows = windows_of(options, static_cast<int>(space.size()));
  for (size_t i = 0; i < space.size(); ++i) {
    if (!windows[i].fits(space[i])) fail_to_fit(windows, space, layer.options().bottom(0));
  }
  const Value filters = filters_of(layer, shape[axis], windows);
  const Value bias =
      options.bias_term() ? layer.parameter({filters.extent(-1)}, options.bias_filler()) : Value();

  Tops tops;
  for (const Value& x : layer.bottoms()) {
    if (x.shape() != shape)
      fail("all its inputs must have the shape of {}", layer.describe_bottom());
    const Value images = move_axis(with_leading_axes(x, axis, {element_count(batch)}), 1, -1);
    Value y = convolution(images, filters, windows, options.group());
    if (bias) y = y + bias;
    tops.push_back(with_leading_axes(move_axis(y, -1, 1), 1, batch));
  }
  return tops;
}

}  // namespace anygpu::caffe
