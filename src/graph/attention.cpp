#include "graph/attention.h"

#include <cmath>

#include "graph/primitives.h"
#include "support/error.h"

namespace anygpu {
namespace {

void check_operands(const Value& queries, const Value& keys, const Value& values) {
  const bool fit = queries.rank() == 4 && keys.rank() == 4 && values.rank() == 4 &&
                   queries.extent(0) == keys.extent(0) && queries.extent(3) == keys.extent(3) &&
                   keys.extent(2) > 0 && queries.extent(2) % keys.extent(2) == 0 &&
                   std::equal(keys.shape().begin(), keys.shape().end() - 1, values.shape().begin());
  if (!fit) {
    fail("attention: the queries {}, keys {} and values {} do not match", queries.shape(),
         keys.shape(), values.shape());
  }
  if (!is_float(queries.dtype()) || keys.dtype() != queries.dtype() ||
      values.dtype() != queries.dtype()) {
    fail("attention: takes floats of one type, not {}, {} and {}", queries.dtype(), keys.dtype(),
         values.dtype());
  }
}

Value checked_mask(const Value& mask, const Shape& scores, double neutral, DType dtype) {
  if (!mask || mask.rank() == 0) return full({}, neutral, dtype);
  if (mask.rank() != 4 || common_shape("attention", mask.shape(), scores) != scores) {
    fail("attention: {} does not broadcast to the scores {}", mask.shape(), scores);
  }
  return cast(mask, dtype);
}

}  // namespace

AttentionInputs AttentionInputs::of(const Value& node) {
  Values x = node.inputs();
  x.resize(11);
  return {x[0], x[1], x[2], x[3], x[4], x[5], x[7], x[8], x[9], x[10], x[6]};
}

Value attention(const op::Attention& op, const AttentionInputs& inputs) {
  using enum op::Attention::Result;
  const Value& queries = inputs.queries;
  check_operands(queries, inputs.keys, inputs.values);
  const DType wide = queries.dtype() == DType::float64 ? DType::float64 : DType::float32;
  Shape scores = {queries.extent(0), queries.extent(2), queries.extent(1), inputs.keys.extent(1)};
  Values all = {queries,
                inputs.keys,
                inputs.values,
                checked_mask(inputs.bias, scores, 0, wide),
                checked_mask(inputs.visible, scores, 1, DType::boolean),
                checked_mask(inputs.factors, scores, 1, wide),
                inputs.spans ? inputs.spans : full({}, 0, DType::int32)};
  if (pass_of(op.result) != AttentionPass::forward) {
    all.insert(all.end(), {inputs.output_gradient, inputs.maxima, inputs.log_sums, inputs.deltas});
  }
  TensorType type = all[op.result == key_gradient ? 1 : op.result == value_gradient ? 2 : 0].type();
  if (op.result == output) type.shape.back() = inputs.values.extent(3);
  scores.back() = 1;
  if (op.result == maxima || op.result == log_sums) type = {scores, wide};
  return {op, std::move(all), std::move(type)};
}

bool has_plain_scores(const Scoring& scoring, bool has_bias, bool has_mask) {
  return scoring.scale > 0 && scoring.soft_cap == 0 && !has_bias &&
         (!has_mask || scoring.hidden_score == -INFINITY);
}

AttentionPass pass_of(op::Attention::Result result) {
  using enum op::Attention::Result;
  if (result == query_gradient) return AttentionPass::queries;
  return result < query_gradient ? AttentionPass::forward : AttentionPass::keys;
}

}  // namespace anygpu
