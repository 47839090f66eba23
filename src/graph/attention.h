// Fused attention, which never stores its matrix of scores. ops/attention.h defines its results in
// terms of the other primitives.
#pragma once

#include "graph/value.h"

namespace anygpu {

// The inputs of an op::Attention. The first three have one float type. The others
// are float32, or float64 beside float64, unless they say otherwise.
struct AttentionInputs {
  Value queries;  // [batch, queries, heads, features]
  Value keys;     // [batch, keys, key heads, features]; neighbouring heads share a key head
  Value values;   // [batch, keys, key heads, value features]

  // These broadcast to [batch, heads, queries, keys]. A scalar stands for one that is left out.
  Value bias = {};     // is added to the scores
  Value visible = {};  // bools
  Value factors = {};  // multiply the weights after the softmax, as dropout does

  // Only gradients have these. The last three are [batch, heads, queries, 1].
  Value output_gradient = {};  // of the output's type
  Value maxima = {};
  Value log_sums = {};
  Value deltas = {};  // the dot products of the output and its gradient

  // Only the compiler makes this, which follows `factors`. For each block of kSpanRows queries, it
  // holds the first key that `visible` shows and the end of those. In the pass for keys, the two
  // sides swap. It is int32, and broadcasts to [batch, 1, blocks, 2].
  static constexpr int64_t kSpanRows = 64;
  Value spans = {};

  static AttentionInputs of(const Value& node);

  // Whether input number `index` has the type of the queries, or is one of the four that
  // broadcast.
  static bool is_matrix(size_t index) { return index < 3 || index == 7; }
  static bool is_mask(size_t index) { return index >= 3 && index < 7; }
};

Value attention(const op::Attention& op, const AttentionInputs& inputs);

// The softmax takes exp((score - maximum) * factor). Where the scores are only scaled and hidden,
// they are the plain dot products and the factor is the scale, which saves a multiplication.
bool has_plain_scores(const Scoring& scoring, bool has_bias, bool has_mask);

// The results that one kernel computes together.
enum class AttentionPass : uint8_t { forward, queries, keys };
AttentionPass pass_of(op::Attention::Result result);

}  // namespace anygpu
