// Functions for neural networks. Images are [batch, space..., channels], with one to three axes of
// space.
#pragma once

#include <tuple>

#include "anygpu/random.h"
#include "anygpu/shapes.h"

namespace ag::nn {

Array relu(const Array& x);
Array sigmoid(const Array& x);
Array softplus(const Array& x);
Array silu(const Array& x);
Array gelu(const Array& x, bool approximate = false);
Array elu(const Array& x, double alpha = 1);
Array leaky_relu(const Array& x, double slope = 0.01);
Array softmax(const Array& x, int axis = -1);
Array log_softmax(const Array& x, int axis = -1);

// Each list has one entry for all axes of space, or one for each.
struct Sliding {
  Shape stride = {};                                    // by default 1, and a pool's window
  std::variant<std::string, Widths> padding = "valid";  // or "same"
  Shape dilation = {};
};

// Filters are [taps..., input channels per group, output channels].
Array conv(const Array& x, const Array& filters, const Sliding& sliding = {}, int64_t groups = 1);

// The adjoint of conv() with the same filters: it goes from their output channels to their input
// channels.
Array conv_transpose(const Array& x, const Array& filters, const Sliding& sliding = {},
                     int64_t groups = 1);

// Padding never wins, and does not count towards a mean.
Array max_pool(const Array& x, const Shape& window, const Sliding& sliding = {});
Array avg_pool(const Array& x, const Shape& window, const Sliding& sliding = {});

// "nearest" or "linear", with pixels as squares and without antialiasing.
Array resize(const Array& x, const Shape& size, std::string_view method = "linear");

// None of these has parameters: multiply and add to the result. batch_norm() also gives the mean
// and the biased variance of each channel.
std::tuple<Array, Array, Array> batch_norm(const Array& x, double epsilon = 1e-5);
Array layer_norm(const Array& x, const Axes& axis = -1, double epsilon = 1e-5);
Array rms_norm(const Array& x, const Axes& axis = -1, double epsilon = 1e-5);
Array group_norm(const Array& x, int64_t groups, double epsilon = 1e-5);

// All are [batch..., positions, features]. A mask of bools or of integers says which keys a query
// sees, and one of floats is added to the scores. With `causal`, the last query belongs to the last
// key. The default scale is 1 / sqrt(features).
Array attention(const Array& queries, const Array& keys, const Array& values,
                const std::optional<Array>& mask = {}, bool causal = false,
                std::optional<double> scale = {});

Array dropout(const Array& x, double rate, random::Generator& generator);
Array one_hot(const Array& labels, int64_t classes, DType dtype = DType::float32);

// A loss for each sample or element. The targets of cross_entropy() are classes or probabilities.
Array cross_entropy(const Array& logits, const Array& targets, int axis = -1);
Array binary_cross_entropy(const Array& logits, const Array& targets);
Array squared_error(const Array& predictions, const Array& targets);
Array huber_loss(const Array& predictions, const Array& targets, double delta = 1);

}  // namespace ag::nn
