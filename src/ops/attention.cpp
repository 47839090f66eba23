#include "ops/attention.h"

#include <cmath>

#include "ops/arrays.h"

namespace anygpu {
namespace {

// The queries of the heads that share a key head are stacked as the rows of one matrix.
class UnfusedAttention {
 public:
  UnfusedAttention(const Scoring& scoring, const AttentionInputs& inputs)
      : scoring_(scoring),
        in_(inputs),
        shape_{in_.queries.extent(0), in_.queries.extent(2), in_.queries.extent(1),
               in_.keys.extent(1)},
        is_plain_(has_plain_scores(scoring, in_.bias.rank() > 0, in_.visible.rank() > 0)),
        capped_(capped_scores()),
        scores_(masked(in_.bias.rank() > 0 ? capped_ + in_.bias : capped_)) {}

  // Softmax does not depend on the shift, so no gradient needs to flow through it.
  Value maxima() const {
    const Value largest = stop_gradient(max(scores_, {3}));
    return where(equal(largest, -INFINITY), 0, largest);
  }

  Value log_sums() const {
    const Value sums = sum(exp(exponents(maxima())), {3});
    return log(where(equal(sums, 0), 1, sums));
  }

  Value output() const {
    return by_position(matmul(stacked(dropped(weights(maxima(), log_sums()))), by_head(in_.values)),
                       in_.queries);
  }

  Value score_gradient() const {
    const Value products =
        matmul(stacked(by_head(in_.output_gradient)), matrix_transpose(by_head(in_.values)));
    const Value gradient =
        weights(in_.maxima, in_.log_sums) * (dropped(reshape(products, shape_)) - in_.deltas);
    return in_.visible.rank() > 0 ? where(in_.visible, gradient, 0) : gradient;
  }

  Value query_gradient() const {
    return by_position(matmul(product_gradient(), by_head(in_.keys)), in_.queries);
  }

  Value key_gradient() const {
    return by_position(matmul(matrix_transpose(product_gradient()), stacked(by_head(in_.queries))),
                       in_.keys);
  }

  Value value_gradient() const {
    const Value used = stacked(dropped(weights(in_.maxima, in_.log_sums)));
    return by_position(matmul(matrix_transpose(used), stacked(by_head(in_.output_gradient))),
                       in_.values);
  }

 private:
  static Value by_head(const Value& x) { return transpose(x, {0, 2, 1, 3}); }

  static Value by_position(const Value& x, const Value& like) {
    const Shape heads = {like.extent(0), like.extent(2), like.extent(1), x.extent(3)};
    return cast(by_head(reshape(x, heads)), like.dtype());
  }

  Value stacked(const Value& x) const {
    const int64_t key_heads = in_.keys.extent(2);
    return reshape(x, {shape_[0], key_heads, shape_[1] / key_heads * shape_[2], x.extent(3)});
  }

  Value capped_scores() const {
    const Value products =
        matmul(stacked(by_head(in_.queries)), matrix_transpose(by_head(in_.keys)));
    const Value scaled = reshape(products, shape_) * (is_plain_ ? 1 : scoring_.scale);
    return scoring_.soft_cap > 0 ? scoring_.soft_cap * tanh(scaled / scoring_.soft_cap) : scaled;
  }

  Value masked(Value scores) const {
    if (in_.visible.rank() > 0) scores = where(in_.visible, scores, scoring_.hidden_score);
    if (!scoring_.diagonal) return scores;
    return where(less(iota(shape_, 2) + *scoring_.diagonal, iota(shape_, 3)), -INFINITY, scores);
  }

  Value exponents(const Value& maxima) const {
    return (scores_ - maxima) * (is_plain_ ? scoring_.scale : 1);
  }

  Value weights(const Value& maxima, const Value& log_sums) const {
    return exp(exponents(maxima) - log_sums);
  }

  Value dropped(const Value& x) const { return in_.factors.rank() > 0 ? x * in_.factors : x; }

  // The gradient of the dot products of queries and keys.
  Value product_gradient() const {
    Value gradient = score_gradient() * scoring_.scale;
    if (scoring_.soft_cap > 0) {
      const Value ratio = capped_ / scoring_.soft_cap;
      gradient = gradient * (1 - ratio * ratio);
    }
    return stacked(gradient);
  }

  const Scoring& scoring_;
  const AttentionInputs& in_;
  Shape shape_;  // of the scores
  bool is_plain_;
  Value capped_;
  Value scores_;
};

}  // namespace

Value unfused_attention(const Value& node) {
  using enum op::Attention::Result;
  const auto& [scoring, result] = *node.as<op::Attention>();
  const AttentionInputs inputs = AttentionInputs::of(node);
  const UnfusedAttention unfused(scoring, inputs);
  if (result == output) return unfused.output();
  if (result == maxima) return unfused.maxima();
  if (result == log_sums) return unfused.log_sums();
  if (result == query_gradient) return unfused.query_gradient();
  return result == key_gradient ? unfused.key_gradient() : unfused.value_gradient();
}

Value attention_score_gradient(const Scoring& scoring, const AttentionInputs& inputs) {
  return UnfusedAttention(scoring, inputs).score_gradient();
}

Value rotary_embedding(const Value& x, const Value& positions, double base, bool interleaved) {
  const int64_t half = x.extent(-1) / 2;
  const int pair_axis = interleaved ? x.rank() : x.rank() - 1;
  Shape paired = with_extent(x.shape(), -1, half);
  paired.insert(paired.begin() + pair_axis, 2);
  const Value exponents = iota({half}, 0, x.dtype()) / -half;
  const Value angles = align_at(positions, x.rank() - positions.rank(), x.rank()) *
                       pow(full({}, base, x.dtype()), exponents);
  const Value signs = align_at(iota({2}, 0, x.dtype()) * 2 - 1, pair_axis, x.rank() + 1);
  const Value pairs = reshape(x, paired);
  return reshape(pairs * with_unit_axis(cos(angles), pair_axis) +
                     flip(pairs, {pair_axis}) * (signs * with_unit_axis(sin(angles), pair_axis)),
                 x.shape());
}

}  // namespace anygpu
