#include "compiler/fusion/lowering.h"

namespace anygpu {
namespace {

// Of a tensor that is [batch, positions, heads, features].
Coordinates matrix_coordinates(const Shape& shape) {
  const Coordinates head =
      unflatten(Index::variable(variable::kBatch, shape[0] * shape[2]), {shape[0], shape[2]});
  return {head[0], Index::variable(variable::kRow, shape[1]), head[1],
          Index::variable(variable::kDepth, shape[3])};
}

Coordinates score_coordinates(const AttentionShape& shape) {
  const Coordinates at = matrix_coordinates({shape.batch, shape.queries, shape.heads, 1});
  return {at[0], at[2], at[1], Index::variable(variable::kColumn, shape.keys)};
}

Body spans_of(const Value& spans, const AttentionWork& work, const SlotMap& slots) {
  const int64_t rows = work.pass() == AttentionPass::keys ? work.shape.keys : work.shape.queries;
  const Index batch = Index::variable(variable::kBatch, work.shape.batch);
  const Index block = Index::variable(variable::kRow, rows) / AttentionInputs::kSpanRows;
  BodyBuilder builder(slots);
  const int first = builder.broadcast_element(spans, {batch, 0, block, 0});
  return builder.finish({first, builder.broadcast_element(spans, {batch, 0, block, 1})});
}

}  // namespace

AttentionShape attention_shape(const Value& node) {
  const Shape& queries = node.input(0).shape();
  const Shape& values = node.input(2).shape();
  return {queries[0], queries[2], values[2], queries[1], values[1], queries[3], values[3]};
}

AttentionWork lower_attention(const Values& nodes, const SlotMap& slots) {
  using Result = op::Attention::Result;
  AttentionWork work{attention_shape(nodes[0]), nodes[0].as<op::Attention>()->scoring, {}};
  const Coordinates score = score_coordinates(work.shape);
  for (const Value& node : nodes) {
    const Result result = work.results.emplace_back(node.as<op::Attention>()->result);
    const bool is_statistic = result == Result::maxima || result == Result::log_sums;
    work.positions.push_back(flatten(is_statistic ? Coordinates{score[0], score[1], score[2], 0}
                                                  : matrix_coordinates(node.shape()),
                                     node.shape()));
  }

  const auto body_of = [&](const Values& sources, const Coordinates& at) {
    BodyBuilder builder(slots);
    return builder.finish(
        map_to_vector(sources, [&](const Value& x) { return builder.broadcast_element(x, at); }));
  };
  const auto matrix = [&](const Value& x) { return body_of({x}, matrix_coordinates(x.shape())); };
  const auto mask = [&](const Value& x) { return x.rank() > 0 ? body_of({x}, score) : Body(); };
  const AttentionInputs inputs = AttentionInputs::of(nodes[0]);
  work.queries = matrix(inputs.queries);
  work.keys = matrix(inputs.keys);
  work.values = matrix(inputs.values);
  work.bias = mask(inputs.bias);
  work.visible = mask(inputs.visible);
  work.factors = mask(inputs.factors);
  if (inputs.spans.rank() > 0) work.spans = spans_of(inputs.spans, work, slots);
  if (inputs.output_gradient) {
    work.output_gradient = matrix(inputs.output_gradient);
    work.statistics = body_of({inputs.maxima, inputs.log_sums, inputs.deltas}, score);
  }
  return work;
}

}  // namespace anygpu
