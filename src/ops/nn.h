// Neural-network functions, composed from the primitives.
#pragma once

#include "ops/arrays.h"

namespace anygpu {

Value leaky_relu(const Value& x, double slope);

Value softmax(const Value& x, int axis);
Value log_softmax(const Value& x, int axis);

// `labels` are int32 classes, shaped like `scores` with extent 1 along `axis`.
Value one_hot(const Value& labels, const Value& scores, int axis);

// The score of each labelled class, and 0 for a label that is no class.
Value score_of_label(const Value& scores, const Value& labels, int axis);

// -log softmax(scores)[label], shaped like `labels`.
Value softmax_cross_entropy(const Value& scores, const Value& labels, int axis);

// Whether fewer than k other classes score at least as high as the labelled one.
Value in_top_k(const Value& scores, const Value& labels, int axis, int64_t k);

// Padding counts as zero.
Value sum_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows);

struct MaxPool {
  Value maxima;   // their gradient goes to the winners
  Value winners;  // each window's first largest tap, in row-major order, as an integer
};

// Padding never wins.
MaxPool max_pool(const Value& x, const Axes& axes, const std::vector<Window>& windows);

// A value near the mean that costs no pass over the data: the median of three elements. It has no
// gradient.
Value typical_value(const Value& x, const Axes& axes);

struct Standardized {
  Value value;     // (x - mean) / sqrt(variance + epsilon)
  Value mean;      // with the reduced axes kept
  Value variance;  // biased
};

// Has the value of `standard`, which is x less its mean, times the inverse of its deviation,
// `scale`.
Value with_standardizing_gradient(const Value& standard, const Value& x, const Value& scale,
                                  const Axes& axes);

// The core of batch, layer and group normalisation.
Standardized standardize(const Value& x, const Axes& axes, double epsilon);

}  // namespace anygpu
