// Layers that apply a mathematical function to each element.
#include <cmath>

#include "caffe/layers/registry.h"
#include "graph/operators.h"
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
