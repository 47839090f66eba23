#include "caffe/layers/registry.h"
#include "caffe/net/fillers.h"
#include "ops/nn.h"
#include "support/error.h"

namespace anygpu::caffe {

Tops lrn_layer(Layer& layer) {
  const proto::LRNParameter& options = layer.options().lrn_param();
  const Value& x = layer.images();
  const int64_t size = options.local_size();
  if (size % 2 == 0) fail("local_size must be odd, not {}", size);

  const bool across = options.norm_region() == proto::LRNParameter::ACROSS_CHANNELS;
  const Axes axes = across ? Axes{1} : Axes{2, 3};
  const auto taps = static_cast<double>(across ? size : size * size);
  // Within a channel, Caffe does not use k.
  const float bias = across ? options.k() : 1;
  return {local_response_norm(x, axes, size / 2, bias, options.alpha() / taps, options.beta())};
}

Tops mvn_layer(Layer& layer) {
  const proto::MVNParameter& options = layer.options().mvn_param();
  Shape shape = layer.bottom().shape();
  if (shape.size() > 4) fail("its input {} has more than four axes", layer.describe_bottom());
  shape.resize(4, 1);
  const Value x = reshape(layer.bottom(), shape);
  const Axes axes = options.across_channels() ? Axes{1, 2, 3} : Axes{2, 3};
  if (!options.normalize_variance()) return {x - mean(x, axes)};
  // Caffe adds eps to the deviation, where batch norm adds it to the variance.
  const Value deviation = stop_gradient(x - mean(x, axes));
  const Value scale = 1 / (sqrt(mean(deviation * deviation, axes)) + options.eps());
  return {with_standardizing_gradient(deviation * scale, x, scale, axes)};
}

// SSD's: scales each sample, or each of its pixels, to a learned length.
Tops normalize_layer(Layer& layer) {
  const proto::NormalizeParameter& options = layer.options().norm_param();
  const Value& x = layer.bottom();
  const int64_t channels = x.extent(1);
  const Value scale =
      layer.parameter(options.channel_shared() ? Shape{} : Shape{channels},
                      options.has_scale_filler() ? options.scale_filler() : constant_filler(1));
  const Value squares = sum(x * x, options.across_spatial() ? other_axes(x, 0) : Axes{1});
  return {x * rsqrt(squares + options.eps()) * align_at(scale, 1, x.rank())};
}

// The blobs are a weighted sum of means, one of variances, and the sum of the weights.
Tops batch_norm_layer(Layer& layer) {
  const proto::BatchNormParameter& options = layer.options().batch_norm_param();
  const Shape& shape = layer.bottom().shape();
  const Value x =
      shape.size() < 2 ? reshape(layer.bottom(), {layer.bottom().size(), 1}) : layer.bottom();
  const int64_t channels = x.extent(1);
  const Value means = layer.statistic({channels});
  const Value variances = layer.statistic({channels});
  const Value weight = layer.statistic({1});

  if (options.has_use_global_stats() ? options.use_global_stats() : !layer.is_training()) {
    const Value share = where(equal(weight, 0), 0, 1 / weight);
    const Value mean = align_at(means * share, 1, x.rank());
    const Value scale = align_at(rsqrt(variances * share + options.eps()), 1, x.rank());
    return {reshape((x - mean) * scale, shape)};
  }

  const Standardized batch = standardize(x, other_axes(x, 1), options.eps());
  const double samples = static_cast<double>(x.size()) / static_cast<double>(channels);
  const double unbiasing = samples > 1 ? samples / (samples - 1) : 1;
  const float kept = options.moving_average_fraction();
  layer.update_statistic(0, means * kept + reshape(batch.mean, {channels}));
  layer.update_statistic(1, variances * kept + reshape(batch.variance, {channels}) * unbiasing);
  layer.update_statistic(2, weight * kept + 1);
  return {reshape(batch.value, shape)};
}

}  // namespace anygpu::caffe
