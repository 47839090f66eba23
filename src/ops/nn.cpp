#include "ops/nn.h"

namespace anygpu {
namespace {

// Softmax does not depend on the shift, so no gradient needs to flow through it.
Value shifted_to_zero_maximum(const Value& x, const Axes& axes) {
  return x - stop_gradient(max(x, axes));
}

// Reduces the taps that sliding_windows() appended to a tensor of rank `rank`, and drops their
// axes.
Value reduce_taps(Reduction reduction, const Value& taps, int rank) {
  Axes axes = all_axes(taps.rank());
  axes.erase(axes.begin(), axes.begin() + rank);
  return reshape(reduce(reduction, taps, axes),
                 {taps.shape().begin(), taps.shape().begin() + rank});
}

}  // namespace

Value leaky_relu(const Value& x, double slope) {
  return slope == 0 ? relu(x) : where(less(0, x), x, x * slope);
}

Value softmax_over(const Value& x, const Axes& axes) {
  const Value powers = exp(shifted_to_zero_maximum(x, axes));
  return powers / sum(powers, axes);
}

Value log_softmax_over(const Value& x, const Axes& axes) {
  const Value shifted = shifted_to_zero_maximum(x, axes);
  return shifted - log(sum(exp(shifted), axes));
}

Value one_hot(const Value& labels, const Value& scores, int axis) {
  return equal(iota(scores.shape(), axis), labels);
}

Value score_of_label(const Value& scores, const Value& labels, int axis) {
  return sum(where(one_hot(labels, scores, axis), scores, 0), {axis});
}

Value softmax_cross_entropy(const Value& scores, const Value& labels, int axis) {
  const Value shifted = shifted_to_zero_maximum(scores, {axis});
  return log(sum(exp(shifted), {axis})) - score_of_label(shifted, labels, axis);
}

Value in_top_k(const Value& scores, const Value& labels, int axis, int64_t k) {
  // Counting the classes that lose makes a NaN score a miss.
  const Value losers = less(scores, score_of_label(scores, labels, axis));
  return less_equal(scores.extent(axis) - k, sum(cast(losers, DType::int32), {axis}));
}

Value sum_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows) {
  return reduce_taps(Reduction::sum, sliding_windows(x, axes, windows, 0), x.rank());
}

Value average_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows,
                   bool count_padding) {
  Shape plane(x.rank(), 1);
  double taps = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    plane[axes[i]] = x.extent(axes[i]);
    taps *= static_cast<double>(windows[i].size);
  }
  const Value sums = sum_pool(x, axes, windows);
  return count_padding ? sums / taps : sums / sum_pool(full(plane, 1, x.dtype()), axes, windows);
}

MaxPool max_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows) {
  const Value taps = sliding_windows(x, axes, windows, lowest_of(x.dtype()));
  const Value maxima = reduce_taps(Reduction::max, taps, x.rank());

  // The backward pass keeps one byte per window, and not the whole input.
  const Shape window_shape(taps.shape().begin() + x.rank(), taps.shape().end());
  const int64_t tap_count = element_count(window_shape);
  const Value numbers =
      flat_indices(window_shape, tap_count <= UINT8_MAX ? DType::uint8 : DType::int32);
  const Value wins = equal(taps, align_at(maxima, 0, taps.rank()));
  const Value winners = reduce_taps(Reduction::min, where(wins, numbers, tap_count - 1), x.rank());

  const int rank = taps.rank();
  const auto route_to_winners = [=](const Value& gradient, const Values& inputs) {
    const Value routed =
        where(equal(numbers, align_at(winners, 0, rank)), align_at(gradient, 0, rank), 0);
    return std::vector{overlap_add(routed, axes, windows, inputs[1].shape())};
  };
  return {with_gradient(maxima, {x}, route_to_winners), winners};
}

Value local_response_norm(const Value& x, const Axes& axes, int64_t radius, double bias,
                          double alpha, double beta) {
  const Window centred = {.size = 2 * radius + 1, .before = radius, .after = radius};
  return x * pow(bias + sum_pool(x * x, axes, std::vector(axes.size(), centred)) * alpha, -beta);
}

// The two sums of this gradient share one pass over the data. The chain rule would need several.
Value with_standardizing_gradient(const Value& standard, const Value& x, const Value& scale,
                                  const Axes& axes) {
  return with_gradient(standard, {x}, [=](const Value& gradient, const Values& inputs) {
    const Value& value = inputs[0];
    return std::vector{scale *
                       (gradient - mean(gradient, axes) - value * mean(gradient * value, axes))};
  });
}

Value typical_value(const Value& x, const Axes& axes) {
  if (x.size() == 0) return full({}, 0, x.dtype());
  const auto sample = [&](int64_t sixths) {
    Value picked = x;
    for (const int axis : axes) picked = narrow(picked, axis, x.extent(axis) * sixths / 6, 1);
    return picked;
  };
  const Value first = sample(1);
  const Value second = sample(3);
  return stop_gradient(maximum(minimum(first, second), minimum(maximum(first, second), sample(5))));
}

Standardized standardize(const Value& x, const Axes& axes, double epsilon) {
  // Both sums share one pass. The data is shifted first, or a large mean would swamp the variance.
  const Value origin = typical_value(x, axes);
  const Value offset = x - origin;
  // Each sum has a subtraction of its own. The compiler would store a shared one if x is costly.
  const Value mean_offset = -mean(origin - x, axes);
  const Value center = origin + mean_offset;
  const Value deviation = x - center;
  const Value variance = relu(mean(offset * offset, axes) - mean_offset * mean_offset);
  const Value scale = rsqrt(variance + epsilon);
  return {with_standardizing_gradient(deviation * scale, x, scale, axes), center, variance};
}

}  // namespace anygpu
