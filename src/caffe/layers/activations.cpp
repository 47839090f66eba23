// Activations, and the other layers that apply a function to each element.
#include "ops/activations.h"

#include <cmath>

#include "caffe/layers/registry.h"
#include "caffe/net/fillers.h"
#include "graph/operators.h"
#include "ops/nn.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

template <typename Options>
Value scaled_and_shifted(const Layer& layer, const Options& options) {
  return layer.bottom() * options.scale() + options.shift();
}

double natural_log_of_base(float base) {
  if (base == -1) return 1;
  if (!(base > 0) || std::isinf(base)) fail("base must be positive, or -1 for e, not {}", base);
  return std::log(double{base});
}

}  // namespace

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

Tops abs_val_layer(Layer& layer) {
  return {abs(layer.bottom())};
}

Tops power_layer(Layer& layer) {
  const proto::PowerParameter& options = layer.options().power_param();
  const Value x = scaled_and_shifted(layer, options);
  if (options.scale() == 0) return {full(x.shape(), std::pow(options.shift(), options.power()))};
  return {options.power() == 2 ? x * x : pow(x, options.power())};
}

Tops exp_layer(Layer& layer) {
  const proto::ExpParameter& options = layer.options().exp_param();
  return {exp(scaled_and_shifted(layer, options) * natural_log_of_base(options.base()))};
}

Tops log_layer(Layer& layer) {
  const proto::LogParameter& options = layer.options().log_param();
  if (options.base() == 1) fail("a logarithm cannot have the base 1");
  return {log(scaled_and_shifted(layer, options)) * (1 / natural_log_of_base(options.base()))};
}

Tops threshold_layer(Layer& layer) {
  return {
      cast(less(layer.options().threshold_param().threshold(), layer.bottom()), DType::float32)};
}

Tops clip_layer(Layer& layer) {
  const proto::ClipParameter& options = layer.options().clip_param();
  if (!options.has_min() || !options.has_max()) fail("clip_param needs a min and a max");
  return {maximum(minimum(layer.bottom(), options.max()), options.min())};
}

}  // namespace anygpu::caffe
