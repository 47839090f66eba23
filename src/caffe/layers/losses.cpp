// The loss layers, and Accuracy.

#include <cmath>
#include <limits>

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "caffe/layers/registry.h"
#include "ops/activations.h"
#include "ops/arrays.h"
#include "ops/nn.h"
#include "ops/selection.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using Loss = proto::LossParameter;

// One loss for each prediction. The first `batch_axes` axes are the batch.
struct Losses {
  Value each;
  Value counted;  // false for an ignored prediction; empty if none is ignored
  int batch_axes = 1;
};

// Their sum, divided as the options ask, or else as `usual` says.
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

// Has the value of `shown`, and the gradient of `differentiated`.
Value with_gradient_of(const Value& shown, const Value& differentiated) {
  return with_gradient(shown, {differentiated},
                       [](const Value& gradient, const auto&) { return std::vector{gradient}; });
}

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

// The least probability of which the older losses take a logarithm.
constexpr double kMinProbability = 1e-20;

// A layer's two bottoms: scores along one axis, and a label for each index of the other axes.
struct Predictions {
  Value scores;
  int axis = 0;
  Value labels;   // int32, shaped like the scores but with size 1 along the axis
  Value counted;  // false for an ignored label; empty if none is ignored

  int64_t classes() const { return scores.extent(axis); }
  Value where_counted(const Value& x) const { return counted ? where(counted, x, 0) : x; }

  Value loss(const Value& each, const Loss& options) const {
    return normalized({each, counted, axis}, options, Loss::VALID);
  }
};

template <typename Options>
Predictions predictions_of(Layer& layer, const Value& scores, int axis, const Options& options) {
  axis = canonical_axis(axis, scores.shape());
  Shape shape = scores.shape();
  shape[axis] = 1;
  if (layer.bottom(1).size() != element_count(shape)) {
    fail("the scores {} need {} labels, one per prediction, but the labels are {}",
         layer.describe_bottom(0), element_count(shape), layer.describe_bottom(1));
  }
  std::optional<int> ignored;
  if (options.has_ignore_label()) ignored = options.ignore_label();
  const Value labels =
      reshape(layer.checked_labels(layer.bottom(1), scores.extent(axis), ignored), shape);
  return {scores, axis, labels, ignored ? not_equal(labels, *ignored) : Value()};
}

// For the losses that take all of an item's elements as its classes, and ignore no label.
Predictions one_prediction_per_item(Layer& layer) {
  const Value& x = layer.bottom();
  const Value rows = reshape(x, {x.extent(0), element_count(x.shape(), 1, x.rank())});
  return predictions_of(layer, rows, 1, Loss());
}

// Caffe clamps probabilities at `min_value`, which caps the loss but not its gradient.
Value capped(const Value& losses, double min_value) {
  return with_gradient_of(minimum(losses, -std::log(min_value)), losses);
}

Value infogain_matrix(Layer& layer, int64_t classes) {
  const std::string& source = layer.options().infogain_loss_param().source();
  Value matrix;
  if (layer.bottoms().size() == 3) {
    matrix = stop_gradient(layer.bottom(2));
  } else if (source.empty()) {
    fail("give the infogain matrix as a third bottom, or as infogain_loss_param's source");
  } else {
    proto::BlobProto blob;
    read_binary(source, "an infogain matrix", blob);
    const std::vector<float> values = values_of(blob, shape_of(blob));
    matrix = layer.constant({std::ssize(values)}, values);
  }
  if (matrix.size() != classes * classes) {
    fail("{0} classes need an infogain matrix of {0} by {0}, but it has {1} elements", classes,
         matrix.size());
  }
  return reshape(matrix, {classes, classes});
}

Value accuracy_per_class(const Predictions& given, const Value& hits) {
  const Value members =
      given.where_counted(cast(one_hot(given.labels, given.scores, given.axis), DType::float32));
  const Axes positions = other_axes(members, given.axis);
  return reshape(sum(members * hits, positions) / maximum(sum(members, positions), 1),
                 {given.classes()});
}

}  // namespace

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

Tops softmax_with_loss_layer(Layer& layer) {
  const Loss& options = layer.options().loss_param();
  const Predictions given =
      predictions_of(layer, layer.bottom(), layer.options().softmax_param().axis(), options);
  const Value losses = softmax_cross_entropy(given.scores, given.labels, given.axis);
  return {given.loss(capped(losses, std::numeric_limits<float>::min()), options),
          softmax(given.scores, given.axis)};
}

Tops infogain_loss_layer(Layer& layer) {
  const Loss& options = layer.options().loss_param();
  const Predictions given =
      predictions_of(layer, layer.bottom(), layer.options().infogain_loss_param().axis(), options);
  const Value rows = take_rows(infogain_matrix(layer, given.classes()), given.labels);
  Shape positions = given.labels.shape();
  positions.erase(positions.begin() + given.axis);
  positions.push_back(given.classes());
  const Value gains = move_axis(reshape(rows, positions), -1, given.axis);
  const Value shifted = given.scores - stop_gradient(max(given.scores, {given.axis}));
  const Value negative_log_probabilities = log(sum(exp(shifted), {given.axis})) - shifted;
  return {given.loss(sum(gains * capped(negative_log_probabilities, kMinProbability), {given.axis}),
                     options),
          softmax(given.scores, given.axis)};
}

Tops multinomial_logistic_loss_layer(Layer& layer) {
  const Predictions given = one_prediction_per_item(layer);
  const Value probability = score_of_label(given.scores, given.labels, 1);
  return {
      given.loss(-log(with_gradient_of(maximum(probability, kMinProbability), probability)), {})};
}

Tops hinge_loss_layer(Layer& layer) {
  const Predictions given = one_prediction_per_item(layer);
  const Value& x = given.scores;
  const Value margins = relu(1 + where(one_hot(given.labels, x, 1), -x, x));
  const bool squares = layer.options().hinge_loss_param().norm() == proto::HingeLossParameter::L2;
  return {given.loss(sum(squares ? margins * margins : margins, {1}), {})};
}

Tops accuracy_layer(Layer& layer) {
  const proto::AccuracyParameter& options = layer.options().accuracy_param();
  const Predictions given = predictions_of(layer, layer.bottom(), options.axis(), options);
  if (options.top_k() < 1 || options.top_k() > given.classes()) {
    fail("top_k must be from 1 to the number of classes, {}", given.classes());
  }
  const Value hits = given.where_counted(
      cast(in_top_k(given.scores, given.labels, given.axis, options.top_k()), DType::float32));
  return {given.loss(hits, {}), accuracy_per_class(given, hits)};
}

}  // namespace anygpu::caffe
