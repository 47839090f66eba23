// What the attention primitive means, in terms of the other primitives.
#pragma once

#include "graph/attention.h"

namespace anygpu {

// The value of an op::Attention node, computed with a whole matrix of scores. It serves the cases
// that are not worth fusing, and gives the higher derivatives.
Value unfused_attention(const Value& node);

// The gradient of the scores, as [batch, heads, queries, keys]. `inputs` are those of a gradient.
Value attention_score_gradient(const Scoring& scoring, const AttentionInputs& inputs);

// Rotary position embeddings. Feature i of x is paired with feature i + features / 2, or with its
// neighbour if `interleaved`. Pair i turns by positions * base^(-2i / features). `positions` are
// floats that broadcast against x, with size 1 along its last axis.
Value rotary_embedding(const Value& x, const Value& positions, double base, bool interleaved);

}  // namespace anygpu
