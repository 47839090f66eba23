// The losses that compare two blobs. Those over classes are in classification.cpp.
#include "caffe/layers/losses.h"

#include "caffe/layers/registry.h"
#include "ops/activations.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using Loss = proto::LossParameter;

// The second bottom, in the first one's shape.
Value targets_of(const Layer& layer) {
  const Value& x = layer.bottom(0);
  const Value& targets = layer.bottom(1);
  if (x.size() != targets.size() || x.extent(0) != targets.extent(0)) {
    fail("its inputs {} and {} must have the same batch and size", layer.describe_bottom(0),
         layer.describe_bottom(1));
  }
  return reshape(targets, x.shape());
}

Value half_mean_over_batch(const Value& losses) {
  return total(losses) * (0.5 / static_cast<double>(losses.extent(0)));
}

}  // namespace

Value normalized(const Losses& losses, const Loss& options, Loss::NormalizationMode usual) {
  Loss::NormalizationMode mode = usual;
  if (options.has_normalize()) mode = options.normalize() ? Loss::VALID : Loss::BATCH_SIZE;
  if (options.has_normalization()) mode = options.normalization();

  const auto& [each, counted, batch_axes] = losses;
  Value sum = total(counted ? where(counted, each, 0) : each);
  if (mode == Loss::NONE) return sum;
  if (mode == Loss::VALID && counted) return sum / maximum(total(cast(counted, DType::float32)), 1);
  const int64_t count =
      mode == Loss::BATCH_SIZE ? element_count(each.shape(), 0, batch_axes) : each.size();
  return sum * (1 / static_cast<double>(count));
}

Value with_gradient_of(const Value& shown, const Value& differentiated) {
  return with_gradient(shown, {differentiated},
                       [](const Value& gradient, const auto&) { return std::vector{gradient}; });
}

Tops euclidean_loss_layer(Layer& layer) {
  const Value difference = layer.bottom() - targets_of(layer);
  return {half_mean_over_batch(difference * difference)};
}

Tops sigmoid_cross_entropy_loss_layer(Layer& layer) {
  const Loss& options = layer.options().loss_param();
  const Value& x = layer.bottom();
  const Value targets = stop_gradient(targets_of(layer));
  Losses losses{softplus(x) - x * targets, {}};
  if (options.has_ignore_label()) {
    losses.counted = not_equal(cast(targets, DType::int32), options.ignore_label());
  }
  return {normalized(losses, options, Loss::BATCH_SIZE)};
}

Tops contrastive_loss_layer(Layer& layer) {
  const proto::ContrastiveLossParameter& options = layer.options().contrastive_loss_param();
  const int64_t pairs = layer.bottom().extent(0);
  const Value difference = layer.bottom() - targets_of(layer);
  if (layer.bottom(2).size() != pairs) {
    fail("{} must say of each of the {} pairs whether it is similar", layer.describe_bottom(2),
         pairs);
  }
  const Value similar = not_equal(cast(reshape(layer.bottom(2), {pairs, 1}), DType::int32), 0);
  const Value rows =
      reshape(difference, {pairs, element_count(difference.shape(), 1, difference.rank())});
  const Value square = sum(rows * rows, {1});
  Value apart = relu(options.margin() - square);
  if (!options.legacy_version()) {
    // Caffe adds a little to the distance, so that two equal points have a gradient.
    const Value distance = sqrt(square);
    const Value shortfall = relu(options.margin() - distance);
    const Value slope = stop_gradient(-shortfall / (distance + 1e-4));
    apart = with_gradient_of(shortfall * shortfall, slope * square);
  }
  return {half_mean_over_batch(where(similar, square, apart))};
}

}  // namespace anygpu::caffe
