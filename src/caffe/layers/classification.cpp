#include "caffe/layers/catalog.h"
#include "ops/nn.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

using Loss = proto::LossParameter;

// A layer's two bottoms: scores along an axis, and a label for each place along the others.
struct Predictions {
  Value scores;
  int axis = 0;
  Value labels;   // int32, shaped like the scores with extent 1 along the axis
  Value counted;  // false for an ignored label; empty if none is ignored

  int64_t classes() const { return scores.extent(axis); }
  Value where_counted(const Value& x) const { return counted ? where(counted, x, 0) : x; }

  Value mean_over_counted(const Value& sum) const {
    if (!counted) return sum * (1 / static_cast<double>(labels.size()));
    return sum / maximum(total(cast(counted, DType::float32)), 1);
  }
};

template <typename Options>
Predictions predictions_of(Layer& layer, int axis, const Options& options) {
  const Value& scores = layer.bottom(0);
  axis = canonical_axis(axis, scores.shape());
  Shape shape = scores.shape();
  shape[axis] = 1;
  if (layer.bottom(1).size() != element_count(shape)) {
    fail("the scores {} need {} labels, one per prediction, but the labels are {}",
         layer.describe_bottom(0), element_count(shape), layer.describe_bottom(1));
  }
  std::optional<int> ignored;
  if (options.has_ignore_label()) ignored = options.ignore_label();
  layer.expect_labels(layer.bottom(1), scores.extent(axis), ignored);
  const Value labels = cast(reshape(layer.bottom(1), shape), DType::int32);
  return {scores, axis, labels, ignored ? not_equal(labels, *ignored) : Value()};
}

// Caffe takes no probability to be below FLT_MIN, which caps the loss but not its gradient.
Value capped(const Value& losses) {
  constexpr double kCap = 87.33654475;
  return with_gradient(where(less(kCap, losses), kCap, losses), {losses},
                       [](const Value& gradient, const auto&) { return std::vector{gradient}; });
}

Value normalized(const Value& sum, const Predictions& given, const Loss& options) {
  Loss::NormalizationMode mode = options.normalization();
  if (options.has_normalize() && !options.has_normalization()) {
    mode = options.normalize() ? Loss::VALID : Loss::BATCH_SIZE;
  }
  if (mode == Loss::NONE) return sum;
  if (mode == Loss::VALID) return given.mean_over_counted(sum);
  const int64_t count =
      mode == Loss::FULL ? given.labels.size() : element_count(given.labels.shape(), 0, given.axis);
  return sum * (1 / static_cast<double>(count));
}

Value accuracy_per_class(const Predictions& given, const Value& hits) {
  const Value members =
      given.where_counted(cast(one_hot(given.labels, given.scores, given.axis), DType::float32));
  const Axes places = other_axes(members, given.axis);
  return reshape(sum(members * hits, places) / maximum(sum(members, places), 1), {given.classes()});
}

}  // namespace

Tops softmax_with_loss_layer(Layer& layer) {
  const Loss& options = layer.options().loss_param();
  const Predictions given = predictions_of(layer, layer.options().softmax_param().axis(), options);
  const Value losses = capped(softmax_cross_entropy(given.scores, given.labels, given.axis));
  return {normalized(total(given.where_counted(losses)), given, options),
          softmax(given.scores, given.axis)};
}

Tops accuracy_layer(Layer& layer) {
  const proto::AccuracyParameter& options = layer.options().accuracy_param();
  const Predictions given = predictions_of(layer, options.axis(), options);
  if (options.top_k() < 1 || options.top_k() > given.classes()) {
    fail("top_k must be from 1 to the number of classes, {}", given.classes());
  }
  const Value hits = given.where_counted(
      cast(in_top_k(given.scores, given.labels, given.axis, options.top_k()), DType::float32));
  return {given.mean_over_counted(total(hits)), accuracy_per_class(given, hits)};
}

}  // namespace anygpu::caffe
