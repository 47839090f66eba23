#include "caffe/layers/catalog.h"
#include "ops/nn.h"
#include "support/error.h"

namespace anygpu::caffe {

Tops relu_layer(Layer& layer) {
  return {leaky_relu(layer.bottom(), layer.options().relu_param().negative_slope())};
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
