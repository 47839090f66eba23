// The functions of nn.h, but for those on images.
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

Value as_bools(const Value& mask) {
  if (mask.dtype() == DType::boolean) return mask;
  return checked(not_equal(mask, 0), logical_or(equal(mask, 0), equal(mask, 1)),
                 "attention: a mask of integers may hold only 0 and 1. To add it to the scores, "
                 "convert it to floats");
}

}  // namespace

Array relu(const Array& x) {
  return is_float(x.dtype()) ? activated(x, anygpu::relu) : maximum(x, 0);
}

Array sigmoid(const Array& x) {
  return activated(x, anygpu::sigmoid);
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

Array softmax(const Array& x, int axis) {
  return activated(x, [&](const Value& v) { return anygpu::softmax(v, axis_of(axis, x.ndim())); });
}

Array log_softmax(const Array& x, int axis) {
  return activated(x,
                   [&](const Value& v) { return anygpu::log_softmax(v, axis_of(axis, x.ndim())); });
}

std::tuple<Array, Array, Array> batch_norm(const Array& x, double epsilon) {
  if (x.ndim() < 2) fail("batch_norm: needs an axis of samples and one of channels");
  Operation operation({x});
  const Value v = operation.value(x, at_least_float32(x.dtype()));
  const anygpu::Standardized parts = standardize(v, other_axes(v, -1), epsilon);
  const auto per_channel = [&](const Value& moment) {
    return operation.result(reshape(moment, {v.extent(-1)}));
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
    fail("group_norm: cannot divide the channels of {} into {} groups",
         anygpu::to_string(x.shape()), groups);
  }
  const Shape grouped = {x.shape()[0], anygpu::element_count(x.shape(), 1, x.ndim() - 1), groups,
                         x.shape().back() / groups};
  return reshape(layer_norm(reshape(x, grouped), {1, 3}, epsilon), x.shape());
}

Array attention(const Array& queries, const Array& keys, const Array& values,
                const std::optional<Array>& mask, bool causal, std::optional<double> scale) {
  require_matrices("attention", queries);
  const double factor = scale.value_or(1 / std::sqrt(real(queries.shape().back())));
  Arrays operands = {matmul(queries * factor, matrix_transpose(keys))};
  if (mask) operands.push_back(*mask);
  Operation operation(operands);
  const DType dtype = operands[0].dtype();
  Value scores = operation.value(operands[0], at_least_float32(dtype));
  if (mask && is_float(mask->dtype())) {
    scores = scores + operation.value(*mask, scores.dtype());
  } else if (mask) {
    scores = where(as_bools(operation.value(*mask)), scores, -INFINITY);
  }
  // The last query belongs to the last key, as when decoding with the earlier keys in a cache.
  const int64_t earlier_keys = scores.extent(-1) - scores.extent(-2);
  if (causal) {
    const Value last_seen = anygpu::iota(scores.shape(), -2) + real(earlier_keys);
    scores = where(less(last_seen, anygpu::iota(scores.shape(), -1)), -INFINITY, scores);
  }
  // A query that sees no key gets zeros.
  const Value is_blind = mask || (causal && earlier_keys < 0) ? equal(max(scores, {-1}), -INFINITY)
                                                              : anygpu::full({}, 0, DType::boolean);
  const Value weights = where(is_blind, 0, anygpu::softmax(where(is_blind, 0, scores), -1));
  return matmul(operation.result(cast(weights, dtype)), values);
}

Array dropout(const Array& x, double rate, random::Generator& generator) {
  if (std::isnan(rate) || rate < 0 || rate > 1)
    fail("dropout: the rate {} is not from 0 to 1", rate);
  // One bound is an array, so that the numbers are drawn on x's device.
  const Array shares = generator.uniform(zeros({}, {}, x.device()), 1, x.shape());
  return where(shares < rate, 0, x * (rate < 1 ? 1 / (1 - rate) : 0));
}

Array one_hot(const Array& labels, int64_t classes, DType dtype) {
  if (!is_integer(labels.dtype()))
    fail<TypeError>("one_hot: labels are integers, not {}", name_of(labels.dtype()));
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
        anygpu::to_string(logits.shape()), anygpu::to_string(samples),
        to_string(Internals::of(targets).type));
  }
  Operation operation({logits, targets});
  const Value scores = operation.value(logits, at_least_float32(logits.dtype()));
  Value losses;
  if (are_classes) {
    const Value labels = checked_indices(operation.value(targets),
                                         {"cross_entropy", scores.extent(axis), false, "label"});
    losses = softmax_cross_entropy(scores, with_unit_axis(cast(labels, DType::int32), axis), axis);
  } else {
    const Value shares = operation.value(targets, scores.dtype());
    const Value logs = anygpu::log_softmax(scores, axis);
    losses = -sum(shares * where(logical_and(equal(shares, 0), equal(logs, -INFINITY)), 0, logs),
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
