// Functions for neural networks. Images are [batch, space..., channels], with one to three spatial
// axes. The docstrings of python/anygpu/nn.py describe each function in full.
#pragma once

#include <limits>
#include <tuple>

#include "anygpu/random.h"
#include "anygpu/shapes.h"

namespace ag::nn {

Array relu(const Array& x);
Array relu6(const Array& x);
Array sigmoid(const Array& x);
Array log_sigmoid(const Array& x);
Array softsign(const Array& x);
Array softplus(const Array& x);
Array silu(const Array& x);
Array gelu(const Array& x, bool approximate = false);
Array elu(const Array& x, double alpha = 1);
Array leaky_relu(const Array& x, double slope = 0.01);
Array softmax(const Array& x, const Axes& axis = -1);
Array log_softmax(const Array& x, const Axes& axis = -1);

// How a window slides. Each list has one entry for all spatial axes, or one for each.
struct Sliding {
  Shape stride = {};                                    // by default 1, or a pool's window size
  std::variant<std::string, Widths> padding = "valid";  // or "same"
  Shape dilation = {};
};

// Filters are [taps..., input channels per group, output channels].
Array conv(const Array& x, const Array& filters, const Sliding& sliding = {}, int64_t groups = 1);

// The adjoint of conv() with the same filters, so it maps their output channels to their input
// channels. With a stride, conv() maps several sizes to x's, and `output_size` chooses among them.
Array conv_transpose(const Array& x, const Array& filters, const Sliding& sliding = {},
                     int64_t groups = 1, const Shape& output_size = {});

// Padding is never a maximum, and counts towards a mean only with `count_padding`.
Array max_pool(const Array& x, const Shape& window, const Sliding& sliding = {});
Array sum_pool(const Array& x, const Shape& window, const Sliding& sliding = {});
Array avg_pool(const Array& x, const Shape& window, const Sliding& sliding = {},
               bool count_padding = false);

// The windows are [batch, space..., channels, taps...], padded with zeros. overlap_add() is the
// adjoint: it adds each tap to its pixel, in images of the spatial `size`.
Array sliding_windows(const Array& x, const Shape& window, const Sliding& sliding = {});
Array overlap_add(const Array& windows, const Shape& size, const Sliding& sliding = {});

// The methods are "nearest", "linear", "cubic", "lanczos3" and "lanczos5". The coordinate modes are
// "half_pixel", "asymmetric" and "align_corners". With `float32_scale`, coordinates are rounded as
// in TensorFlow.
Array resize(const Array& x, const Shape& size, std::string_view method = "linear",
             std::string_view coordinate_mode = "half_pixel", bool antialias = false,
             bool float32_scale = false);

// Interpolates along one axis at a vector of coordinates, with a filter stretched by `width`.
Array resample(const Array& x, const Array& coordinates, int axis,
               std::string_view method = "linear", const Array& width = 1);

// These move channels into square blocks of pixels, and back. The channels are ordered as
// [row, column, channel], or with `channel_major` as [channel, row, column].
Array depth_to_space(const Array& x, int64_t block_size, bool channel_major = false);
Array space_to_depth(const Array& x, int64_t block_size, bool channel_major = false);

// The last axis holds three channels. Hue is a fraction of a full turn.
Array rgb_to_hsv(const Array& x);
Array hsv_to_rgb(const Array& x);
Array rgb_to_grayscale(const Array& x);

// The mean and the biased variance, in at least float32.
std::pair<Array, Array> moments(const Array& x, const Axes& axis = {}, bool keepdims = false);

// These apply no learned scale or offset. batch_norm() also returns the moments of each channel.
std::tuple<Array, Array, Array> batch_norm(const Array& x, double epsilon = 1e-5, int axis = -1);
Array layer_norm(const Array& x, const Axes& axis = -1, double epsilon = 1e-5);
Array rms_norm(const Array& x, const Axes& axis = -1, double epsilon = 1e-5);
Array group_norm(const Array& x, int64_t groups, double epsilon = 1e-5);
Array local_response_norm(const Array& x, int64_t radius, double bias = 1, double alpha = 1,
                          double beta = 0.5);

struct AttentionOptions {
  // With `causal`, query i sees the keys up to i + diagonal.
  std::optional<int64_t> diagonal = {};
  // The rate at which weights are zeroed after the softmax, and what that draws from.
  double dropout = 0;
  std::optional<random::Generator> generator = {};
};

// The operands are [batch..., length, features]. The scores are scaled, by default by
// 1 / sqrt(features), then limited to `soft_cap`, and then get the bias. A mask of floats is a
// second bias. Any other mask, and `causal`, replace the scores of hidden keys by `mask_value`.
// `causal` aligns the last query with the last key. The last batch axis counts the heads, and the
// keys and values may have a divisor of the queries' heads.
Array attention(const Array& queries, const Array& keys, const Array& values,
                const std::optional<Array>& mask = {}, bool causal = false,
                std::optional<double> scale = {}, const std::optional<Array>& bias = {},
                std::optional<double> soft_cap = {},
                double mask_value = -std::numeric_limits<double>::infinity(),
                const AttentionOptions& options = {});

// Turns pairs of features of [batch..., length, features] by angles that grow with the positions,
// which are 0, 1, 2... by default. The two halves of the features are paired, or else neighbours.
Array rotary_embedding(const Array& x, const std::optional<Array>& positions = {},
                       double base = 10000, bool interleaved = false);

Array dropout(const Array& x, double rate, random::Generator& generator);
Array one_hot(const Array& labels, int64_t classes, DType dtype = DType::float32);

// Each returns one loss per sample or element. The targets of cross_entropy() are classes or
// probabilities.
Array cross_entropy(const Array& logits, const Array& targets, int axis = -1);
Array binary_cross_entropy(const Array& logits, const Array& targets);
Array squared_error(const Array& predictions, const Array& targets);
Array huber_loss(const Array& predictions, const Array& targets, double delta = 1);

}  // namespace ag::nn
