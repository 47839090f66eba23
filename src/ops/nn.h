// Neural-network functions, composed from the primitives.
#pragma once

#include "ops/arrays.h"

namespace anygpu {

Value leaky_relu(const Value& x, double slope);

Value softmax_over(const Value& x, const Axes& axes);
Value log_softmax_over(const Value& x, const Axes& axes);

inline Value softmax(const Value& x, int axis) {
  return softmax_over(x, {axis});
}

inline Value log_softmax(const Value& x, int axis) {
  return log_softmax_over(x, {axis});
}

// `labels` are int32 classes, shaped like `scores` but with size 1 along `axis`.
Value one_hot(const Value& labels, const Value& scores, int axis);

// The score of each labelled class, and 0 for a label that is out of range.
Value score_of_label(const Value& scores, const Value& labels, int axis);

// -log softmax(scores)[label], shaped like `labels`.
Value softmax_cross_entropy(const Value& scores, const Value& labels, int axis);

// Whether fewer than k other classes score at least as high as the labelled one.
Value in_top_k(const Value& scores, const Value& labels, int axis, int64_t k);

// Padding counts as zero.
Value sum_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows);

// With `count_padding` the divisor is the window's size, and otherwise its taps within the image.
Value average_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows,
                   bool count_padding);

struct MaxPool {
  Value maxima;   // their gradient goes to the winners
  Value winners;  // the argmax: the row-major index of each window's first largest tap
};

// Padding is ignored.
MaxPool max_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows);

// x * (bias + alpha * s)^-beta, where s sums the squares up to `radius` away along the axes.
Value local_response_norm(const Value& x, const Axes& axes, int64_t radius, double bias,
                          double alpha, double beta);

// The median of three elements: an estimate of the mean that needs no pass over the data. It has
// no gradient.
Value typical_value(const Value& x, const Axes& axes);

struct Standardized {
  Value value;     // (x - mean) / sqrt(variance + epsilon)
  Value mean;      // with the reduced axes kept
  Value variance;  // biased
};

// Returns `standard`, which must equal (x - mean) * scale, with batch norm's gradient for x. The
// scale is the reciprocal of the standard deviation.
Value with_standardizing_gradient(const Value& standard, const Value& x, const Value& scale,
                                  const Axes& axes);

// The core of batch, layer and group normalisation.
Standardized standardize(const Value& x, const Axes& axes, double epsilon);

}  // namespace anygpu
