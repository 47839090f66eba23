#include "compiler/fusion/unfused_kernels.h"

#include "graph/call.h"
#include "graph/primitives.h"

namespace anygpu {
namespace {

Kernel kernel_for(const Value& node) {
  Kernel kernel;
  kernel.name = name_of(node.op());
  if (!node.origin().empty()) kernel.origins = {node.origin()};
  kernel.elements = node.size();
  kernel.shape = node.shape();
  return kernel;
}

void add_result(Kernel& kernel, const Value& node, const SlotMap& slots) {
  Body& body = kernel.epilogue;
  body.results.push_back(static_cast<int>(body.instructions.size()));
  body.instructions.push_back({.kind = Instruction::Kind::result,
                               .dtype = node.dtype(),
                               .source = static_cast<int>(kernel.outputs.size())});
  kernel.outputs.push_back(slots.at(node));
}

Body elements_of(const Values& nodes, const SlotMap& slots) {
  BodyBuilder builder(slots);
  return builder.finish(
      map_to_vector(nodes, [&](const Value& node) { return builder.own_element(node); }));
}

Kernel build_call(const Values& results, const SlotMap& slots) {
  const auto& callee = results[0].as<op::Call>()->callee;
  Kernel kernel = kernel_for(results[0]);
  kernel.work = CallWork{callee};
  for (size_t i = 0; i < callee->parameters.size(); ++i) {
    if (callee->parameters[i].is_result()) {
      add_result(kernel, results[kernel.outputs.size()], slots);
      continue;
    }
    const Value& argument = argument_for(results[0], i);
    kernel.epilogue.instructions.push_back(
        {.kind = Instruction::Kind::load, .dtype = argument.dtype(), .source = slots.at(argument)});
  }
  return kernel;
}

// What a node holds before its kernel runs, if that matters.
Value initial_content(const Value& node) {
  if (node.is<op::Scatter>()) return base_of_scatter(node);
  const auto* call = node.as<op::Call>();
  const bool updates = call != nullptr && node.size() > 0 &&
                       call->callee->parameters[call->parameter].role == Callee::Role::update;
  return updates ? argument_for(node, call->parameter) : Value();
}

}  // namespace

Kernel build_unfused_kernel(const Values& members, const SlotMap& slots) {
  const Value& node = members[0];
  if (node.is<op::Call>()) return build_call(members, slots);
  Kernel kernel = kernel_for(node);
  if (node.is<op::Attention>()) {
    kernel.work = lower_attention(members, slots);
    for (const Value& member : members) add_result(kernel, member, slots);
    return kernel;
  }
  const Value& first = node.input(0);
  if (node.is<op::Scatter>()) {
    kernel.work = ScatterWork{first.size(), elements_of({first, node.input(1)}, slots)};
  } else {
    kernel.work = RadixHistogramWork{first.extent(0), first.extent(1), elements_of({first}, slots)};
  }
  add_result(kernel, node, slots);
  return kernel;
}

std::vector<Kernel> build_preparations(const Values& members, const SlotMap& slots) {
  std::vector<Kernel> kernels;
  for (const Value& member : members) {
    const Value content = initial_content(member);
    const auto stored = content ? slots.find(content) : slots.end();
    const bool is_in_place = stored != slots.end() && stored->second == slots.at(member);
    if (!content || is_in_place) continue;
    Kernel& kernel = kernels.emplace_back(kernel_for(member));
    kernel.name = "copy";
    kernel.epilogue = elements_of({content}, slots);
    kernel.outputs = {slots.at(member)};
  }
  return kernels;
}

}  // namespace anygpu
