#include "compiler/ir/plan.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "graph/scan.h"
#include "support/integers.h"

namespace anygpu {
namespace {

// Identifies one call of a loop. All results of that call have the same key.
using CallKey = std::pair<const Loop*, Values>;

CallKey key_of(const Value& result) {
  return {result.as<op::Scan>()->loop.get(), result.inputs()};
}

// Liveness analysis: finds the live nodes, and for each call the parameters that they need.
std::map<CallKey, std::set<size_t>> find_needs(const Values& outputs, std::set<Value>& wanted) {
  std::map<CallKey, std::set<size_t>> needs;
  wanted.insert(outputs.begin(), outputs.end());
  for (auto node = wanted.rbegin(); node != wanted.rend(); ++node) {
    const Value& user = *node;
    const auto* result = user.as<op::Scan>();
    if (result == nullptr) {
      wanted.insert(user.inputs().begin(), user.inputs().end());
      continue;
    }
    std::set<size_t>& needed = needs[key_of(user)];
    for (const size_t i : result->loop->parameters_for({result->loop->source_of(*result)})) {
      needed.insert(i);
      wanted.insert(user.input(i));
    }
  }
  return needs;
}

// The shape of a stack as a matrix with aligned rows. A stack that is aligned already keeps its
// shape.
Shape aligned_shape(const TensorType& stack) {
  const int64_t row = element_count(stack.shape) / stack.shape[0];
  const int64_t aligned = round_up(row, kTensorAlignment / size_of(stack.dtype));
  return aligned == row ? stack.shape : Shape{stack.shape[0], aligned};
}

Shape as_matrix(const Shape& stack) {
  return {stack[0], element_count(stack) / stack[0]};
}

Value with_aligned_rows(const Value& stack) {
  const Shape aligned = aligned_shape(stack.type());
  if (aligned == stack.shape()) return stack;
  return pad(reshape(stack, as_matrix(stack.shape())), {0, 0}, {1, 1}, aligned, 0);
}

Value without_padding(const Value& rows, const Shape& shape) {
  if (rows.shape() == shape) return rows;
  return reshape(slice(rows, {0, 0}, {1, 1}, as_matrix(shape)), shape);
}

LoopCall pruned(const Loop& loop, const Values& inputs, const std::set<size_t>& needed) {
  Loop kept{.steps = loop.steps, .reverse = loop.reverse, .guarded = loop.guarded};
  Values kept_inputs;
  for (const size_t i : needed) {
    kept.parameters.push_back(loop.parameters[i]);
    kept_inputs.push_back(loop.is_slice(i) ? with_aligned_rows(inputs[i]) : inputs[i]);
    if (loop.is_carry(i)) kept.next.push_back(loop.next[i]);
    if (loop.is_slice(i)) ++kept.slice_count;
  }
  return {std::make_shared<const Loop>(std::move(kept)), std::move(kept_inputs)};
}

}  // namespace

Values prepare_scans(const Values& outputs) {
  std::set<Value> wanted;
  const auto needs = find_needs(outputs, wanted);
  if (needs.empty()) return outputs;

  std::map<CallKey, LoopCall> calls;
  return rewrite(outputs, [&](const Value& node, Values inputs) -> Value {
    if (!wanted.contains(node)) return node;
    const auto* result = node.as<op::Scan>();
    if (result == nullptr) return node.with_inputs(std::move(inputs));

    const CallKey key = key_of(node);
    const std::set<size_t>& needed = needs.at(key);
    LoopCall& call = calls[key];
    if (!call.loop) call = pruned(*result->loop, inputs, needed);
    if (!result->stacked)
      return call.last(std::distance(needed.begin(), needed.find(result->carry)));
    const Value rows(op::Scan{call.loop, result->stacked}, call.inputs,
                     {aligned_shape(node.type()), node.dtype()});
    return without_padding(rows, node.shape());
  });
}

}  // namespace anygpu
