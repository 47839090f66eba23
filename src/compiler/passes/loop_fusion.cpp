// A loop with a small step spends its time on launches. Independent loops of one length, such as
// the two directions of a recurrent layer, become one here, so that their kernels share launches.
#include <algorithm>

#include "compiler/passes/passes.h"
#include "graph/scan.h"

namespace anygpu {
namespace {

// With larger carries the launches do not matter, and both loops' stacks would be alive at once.
constexpr int64_t kMostCarriedElements = int64_t{1} << 18;

struct Candidate {
  LoopCall call;
  int depth = 0;  // how many loops come before it. Loops of one depth are independent
  Values results = {};

  bool gives(const Value& node) const {
    const auto* result = node.as<op::Scan>();
    return result != nullptr && result->loop == call.loop && node.inputs() == call.inputs;
  }
};

std::vector<Candidate> calls_in(const Values& outputs) {
  std::vector<Candidate> calls;
  std::map<Value, int> depths;
  for (const Value& node : topological_order(outputs)) {
    int depth = 0;
    for (const Value& input : node.inputs()) depth = std::max(depth, depths.at(input));
    const auto* result = node.as<op::Scan>();
    depths[node] = depth + (result != nullptr ? 1 : 0);
    if (result == nullptr || result->loop->guarded) continue;
    auto call = std::ranges::find_if(calls, [&](const Candidate& x) { return x.gives(node); });
    if (call == calls.end()) call = calls.insert(call, {{result->loop, node.inputs()}, depth});
    call->results.push_back(result->loop->source_of(*result));
  }
  return calls;
}

int64_t carried_elements(const Loop& loop) {
  int64_t count = 0;
  for (const Value& carry : loop.next) count += carry.size();
  return count;
}

// A node stands for one value in the fused step, so `a` may bind it only as `b` would.
bool binds_a_node_of(const Candidate& a, const Candidate& b) {
  const Loop& other = *b.call.loop;
  const Values computed = other.nodes_for(concatenated(b.results, other.next));
  for (size_t i = 0; i < a.call.inputs.size(); ++i) {
    const Value& parameter = a.call.loop->parameters[i];
    const size_t j = std::ranges::find(other.parameters, parameter) - other.parameters.begin();
    const bool is_captured = a.call.loop->is_captured(i);
    if (j < other.parameters.size()) {
      if (!is_captured || !other.is_captured(j) || a.call.inputs[i] != b.call.inputs[j])
        return true;
    } else if (std::ranges::count(computed, parameter) > 0) {
      return true;
    }
  }
  return false;
}

bool can_fuse(const Candidate& a, const Candidate& b) {
  const Loop& first = *a.call.loop;
  const Loop& second = *b.call.loop;
  return a.depth == b.depth && first.steps == second.steps && first.reverse == second.reverse &&
         carried_elements(first) + carried_elements(second) <= kMostCarriedElements &&
         !binds_a_node_of(a, b) && !binds_a_node_of(b, a);
}

LoopCall fused(const LoopCall& a, const LoopCall& b) {
  Loop loop{.steps = a.loop->steps,
            .reverse = a.loop->reverse,
            .next = concatenated(a.loop->next, b.loop->next),
            .slice_count = a.loop->slice_count + b.loop->slice_count};
  Values inputs;
  for (const auto is_of_kind : {&Loop::is_carry, &Loop::is_slice, &Loop::is_captured}) {
    for (const LoopCall* call : {&a, &b}) {
      for (size_t i = 0; i < call->inputs.size(); ++i) {
        const Value& parameter = call->loop->parameters[i];
        if (!std::invoke(is_of_kind, *call->loop, i)) continue;
        if (std::ranges::count(loop.parameters, parameter) > 0) continue;
        loop.parameters.push_back(parameter);
        inputs.push_back(call->inputs[i]);
      }
    }
  }
  return {std::make_shared<const Loop>(std::move(loop)), std::move(inputs)};
}

Values with_fused(const Values& outputs, const Candidate& a, const Candidate& b) {
  const LoopCall both = fused(a.call, b.call);
  return rewrite(outputs, [&](const Value& node, Values inputs) -> Value {
    if (!a.gives(node) && !b.gives(node)) {
      return inputs == node.inputs() ? node : node.with_inputs(std::move(inputs));
    }
    op::Scan result = *node.as<op::Scan>();
    result.loop = both.loop;
    if (!result.stacked && b.gives(node)) result.carry += a.call.loop->next.size();
    return {result, both.inputs, node.type()};
  });
}

}  // namespace

Values fuse_loops(const Values& outputs) {
  const std::vector<Candidate> calls = calls_in(outputs);
  for (auto a = calls.begin(); a != calls.end(); ++a) {
    const auto b = std::find_if(a + 1, calls.end(), [&](const auto& x) { return can_fuse(*a, x); });
    if (b != calls.end()) return fuse_loops(with_fused(outputs, *a, *b));
  }
  return outputs;
}

}  // namespace anygpu
