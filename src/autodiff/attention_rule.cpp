#include "autodiff/backward.h"
#include "ops/arrays.h"
#include "ops/attention.h"

namespace anygpu {
namespace {

// Differentiates the unfused form. Each input gets a node of its own, because one may depend on
// another.
Values unfused_gradients(const Value& node, const Value& gradient) {
  const Values inputs = map_to_vector(
      node.inputs(), [](const Value& x) { return Value(op::Reshape{}, {x}, x.type()); });
  const Value unfused = unfused_attention(node.with_inputs(inputs));
  GradientSums sums;
  sums.add(unfused, gradient);
  sums.propagate(topological_order({unfused}, [&](const Value& x) { return x <= inputs.back(); }),
                 inputs);
  return map_to_vector(inputs, [&](const Value& x) { return sums.of(x); });
}

}  // namespace

Values attention_gradients(const Value& node, const Value& gradient, const Needs& needs) {
  using enum op::Attention::Result;
  const auto& [scoring, result] = *node.as<op::Attention>();
  AttentionInputs inputs = AttentionInputs::of(node);
  if (result == maxima) return {};
  if (result != output || needs(inputs.factors)) return unfused_gradients(node, gradient);

  inputs.output_gradient = gradient;
  inputs.maxima = attention({scoring, maxima}, inputs);
  inputs.log_sums = attention({scoring, log_sums}, inputs);
  const DType wide = inputs.maxima.dtype();
  inputs.deltas = transpose(sum(cast(gradient, wide) * cast(node, wide), {3}), {0, 2, 1, 3});
  Values parts;
  for (const auto wanted : {query_gradient, key_gradient, value_gradient}) {
    parts.push_back(attention({scoring, wanted}, inputs));
  }
  if (needs(inputs.bias)) {
    parts.push_back(sum_to(attention_score_gradient(scoring, inputs), inputs.bias.shape()));
  }
  return parts;
}

}  // namespace anygpu
