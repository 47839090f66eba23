// The activations, normalisations and losses of nn.h.
#include "anygpu/nn.h"

#include <cmath>
#include <numbers>

#include "anygpu/creation.h"
#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "arrays/functions/checks.h"
#include "ops/activations.h"
#include "ops/nn.h"

namespace ag::nn {
namespace {

Array activated(const Array& x, const std::function<Value(const Value&)>& function) {
  return apply_to_floats({x}, [&](const Values& v) { return function(v[0]); });
}

}  // namespace

Array relu(const Array& x) {
  return is_float(x.dtype()) ? activated(x, anygpu::relu) : maximum(x, 0);
}

Array relu6(const Array& x) {
  return where(x >= 6, 6, relu(x));
}

Array sigmoid(const Array& x) {
  return activated(x, anygpu::sigmoid);
}

Array log_sigmoid(const Array& x) {
  return activated(x, [](const Value& v) { return -anygpu::softplus(-v); });
}

Array softsign(const Array& x) {
  return activated(x, [](const Value& v) { return v / (1 + abs(v)); });
}

Array softplus(const Array& x) {
  return activated(x, anygpu::softplus);
}

Array silu(const Array& x) {
  return activated(x, [](const Value& v) { return v * anygpu::sigmoid(v); });
}

Array gelu(const Array& x, bool approximate) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  return activated(x, [&](const Value& v) {
    if (approximate)
      return v * anygpu::sigmoid(2 * sqrt2 * inv_sqrtpi * (v + 0.044715 * v * v * v));
    return 0.5 * v * map(ScalarOp::erfc, {v * (-1 / sqrt2)});
  });
}

Array elu(const Array& x, double alpha) {
  return activated(x, [&](const Value& v) { return anygpu::elu(v, alpha); });
}

Array leaky_relu(const Array& x, double slope) {
  return activated(x, [&](const Value& v) { return anygpu::leaky_relu(v, slope); });
}

Array softmax(const Array& x, const Axes& axis) {
  return activated(x, [&](const Value& v) { return softmax_over(v, axes_of(axis, x.ndim())); });
}

Array log_softmax(const Array& x, const Axes& axis) {
  return activated(x, [&](const Value& v) { return log_softmax_over(v, axes_of(axis, x.ndim())); });
}

std::pair<Array, Array> moments(const Array& x, const Axes& axis, bool keepdims) {
  Operation operation({x});
  const anygpu::Axes axes = axes_of(axis, x.ndim());
  const anygpu::Standardized parts =
      standardize(operation.value(x, at_least_float32(x.dtype())), axes, 0);
  const auto result = [&](const Value& moment) {
    return keepdims ? operation.result(moment) : squeeze(operation.result(moment), axes);
  };
  return {result(parts.mean), result(parts.variance)};
}

std::tuple<Array, Array, Array> batch_norm(const Array& x, double epsilon, int axis) {
  if (x.ndim() < 2) fail("batch_norm: needs an axis of samples and one of channels");
  Operation operation({x});
  const Value v = operation.value(x, at_least_float32(x.dtype()));
  const anygpu::Standardized parts =
      standardize(v, other_axes(v, axis_of(axis, x.ndim())), epsilon);
  const auto per_channel = [&](const Value& moment) {
    return operation.result(reshape(moment, {moment.size()}));
  };
  return {operation.result(cast(parts.value, inexact(x.dtype()))), per_channel(parts.mean),
          per_channel(parts.variance)};
}

Array layer_norm(const Array& x, const Axes& axis, double epsilon) {
  return activated(
      x, [&](const Value& v) { return standardize(v, axes_of(axis, x.ndim()), epsilon).value; });
}

Array rms_norm(const Array& x, const Axes& axis, double epsilon) {
  return activated(
      x, [&](const Value& v) { return v * rsqrt(mean(v * v, axes_of(axis, x.ndim())) + epsilon); });
}

Array group_norm(const Array& x, int64_t groups, double epsilon) {
  if (x.ndim() < 2 || groups < 1 || x.shape().back() % groups != 0) {
    fail("group_norm: cannot divide the channels of {} into {} groups", x.shape(), groups);
  }
  const Shape grouped = {x.shape()[0], anygpu::element_count(x.shape(), 1, x.ndim() - 1), groups,
                         x.shape().back() / groups};
  return reshape(layer_norm(reshape(x, grouped), {1, 3}, epsilon), x.shape());
}

Array local_response_norm(const Array& x, int64_t radius, double bias, double alpha, double beta) {
  return activated(x, [&](const Value& v) {
    return anygpu::local_response_norm(v, {-1}, radius, bias, alpha, beta);
  });
}

Array dropout(const Array& x, double rate, random::Generator& generator) {
  if (std::isnan(rate) || rate < 0 || rate > 1)
    fail("dropout: the rate {} is not from 0 to 1", rate);
  // One bound is an array, so that the numbers are drawn on x's device.
  const Array draws = generator.uniform(zeros({}, {}, x.device()), 1, x.shape());
  return where(draws < rate, 0, x * (rate < 1 ? 1 / (1 - rate) : 0));
}

Array one_hot(const Array& labels, int64_t classes, DType dtype) {
  if (!is_integer(labels.dtype()))
    fail<TypeError>("one_hot: labels are integers, not {}", labels.dtype());
  const auto hits = [&](const Values& v) {
    return cast(
        equal(with_unit_axis(v[0], labels.ndim()), anygpu::iota({classes}, 0, DType::int64)),
        dtype);
  };
  return apply({labels}, hits, DType::int64);
}

Array cross_entropy(const Array& logits, const Array& targets, int axis) {
  axis = axis_of(axis, logits.ndim());
  Shape samples = logits.shape();
  samples.erase(samples.begin() + axis);
  const bool are_classes = is_integer(targets.dtype());
  if (targets.shape() != (are_classes ? samples : logits.shape())) {
    fail(
        "cross_entropy: logits {} need integer classes {} or probabilities of their own shape, not "
        "{}",
        logits.shape(), samples, to_string(Internals::of(targets).type));
  }
  Operation operation({logits, targets});
  const Value scores = operation.value(logits, at_least_float32(logits.dtype()));
  Value losses;
  if (are_classes) {
    const Value labels = checked_indices(operation.value(targets),
                                         {"cross_entropy", scores.extent(axis), false, "label"});
    losses = softmax_cross_entropy(scores, with_unit_axis(cast(labels, DType::int32), axis), axis);
  } else {
    const Value probabilities = operation.value(targets, scores.dtype());
    const Value logs = anygpu::log_softmax(scores, axis);
    losses = -sum(probabilities *
                      where(logical_and(equal(probabilities, 0), equal(logs, -INFINITY)), 0, logs),
                  {axis});
  }
  return operation.result(reshape(cast(losses, inexact(logits.dtype())), samples));
}

Array binary_cross_entropy(const Array& logits, const Array& targets) {
  return apply_to_floats({logits, astype(targets, inexact(logits.dtype()))}, [](const Values& v) {
    return v[1] * anygpu::softplus(-v[0]) + (1 - v[1]) * anygpu::softplus(v[0]);
  });
}

Array squared_error(const Array& predictions, const Array& targets) {
  return square(predictions - targets);
}

Array huber_loss(const Array& predictions, const Array& targets, double delta) {
  return apply_to_floats({predictions, targets}, [&](const Values& v) {
    const Value error = v[0] - v[1];
    return where(less_equal(abs(error), delta), 0.5 * error * error,
                 delta * (abs(error) - 0.5 * delta));
  });
}

}  // namespace ag::nn
