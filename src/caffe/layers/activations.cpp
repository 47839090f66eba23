#include "ops/activations.h"

#include "caffe/layers/registry.h"
#include "caffe/net/fillers.h"
#include "ops/nn.h"
#include "support/error.h"

namespace anygpu::caffe {

Tops relu_layer(Layer& layer) {
  return {leaky_relu(layer.bottom(), layer.options().relu_param().negative_slope())};
}

Tops relu6_layer(Layer& layer) {
  constexpr double kCap = 6;
  // The gradient reads the output, which the next layer keeps anyway, so the input can be freed.
  const auto rule = [](const Value& gradient, const std::vector<Value>& inputs) {
    const Value& y = inputs[0];
    return std::vector{where(logical_and(less(0, y), less(y, kCap)), gradient, 0)};
  };
  const Value& x = layer.bottom();
  const Value y = with_gradient(minimum(relu(x), kCap), {x}, rule);
  const float slope = layer.options().relu6_param().negative_slope();
  return {slope == 0 ? y : where(less(0, x), y, x * slope)};
}

Tops prelu_layer(Layer& layer) {
  const proto::PReLUParameter& options = layer.options().prelu_param();
  const Value& x = layer.bottom();
  const int64_t channels = x.extent(1);
  const Value slopes =
      layer.parameter(options.channel_shared() ? Shape{} : Shape{channels},
                      options.has_filler() ? options.filler() : constant_filler(0.25));
  return {where(less(0, x), x, x * align_at(slopes, 1, x.rank()))};
}

Tops elu_layer(Layer& layer) {
  return {elu(layer.bottom(), layer.options().elu_param().alpha())};
}

Tops bnll_layer(Layer& layer) {
  return {softplus(layer.bottom())};
}

Tops swish_layer(Layer& layer) {
  return {layer.bottom() * sigmoid(layer.bottom() * layer.options().swish_param().beta())};
}

Tops tanh_layer(Layer& layer) {
  return {tanh(layer.bottom())};
}

Tops sigmoid_layer(Layer& layer) {
  return {sigmoid(layer.bottom())};
}

Tops softmax_layer(Layer& layer) {
  const Value& x = layer.bottom();
  return {softmax(x, canonical_axis(layer.options().softmax_param().axis(), x.shape()))};
}

Tops dropout_layer(Layer& layer) {
  const float ratio = layer.options().dropout_param().dropout_ratio();
  if (ratio < 0 || ratio >= 1) fail("dropout_ratio must be at least 0 and below 1, not {}", ratio);
  if (!layer.is_training() || ratio == 0) return {layer.bottom()};
  return {dropout(layer.bottom(), ratio, layer.random_key())};
}

}  // namespace anygpu::caffe
