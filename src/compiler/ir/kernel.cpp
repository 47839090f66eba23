#include "compiler/ir/kernel.h"

#include <algorithm>

namespace anygpu {

std::vector<const Body*> Kernel::bodies() const {
  if (const auto* reduce = std::get_if<ReduceWork>(&work)) return {&reduce->terms, &epilogue};
  if (const auto* product = std::get_if<ProductWork>(&work)) {
    return {&product->left, &product->right, &epilogue};
  }
  if (const auto* part = std::get_if<AttentionWork>(&work)) {
    return {&part->queries, &part->keys,    &part->values, &part->output_gradient, &part->bias,
            &part->visible, &part->factors, &part->spans,  &part->statistics,      &epilogue};
  }
  if (const auto* transform = std::get_if<TransformWork>(&work))
    return {&transform->elements, &transform->factors, &epilogue};
  if (const auto* stencil = std::get_if<StencilWork>(&work)) return {&stencil->inputs, &epilogue};
  if (const auto* scatter = std::get_if<ScatterWork>(&work))
    return {&scatter->placements, &epilogue};
  if (const auto* radix = std::get_if<RadixHistogramWork>(&work))
    return {&radix->digits, &epilogue};
  return {&epilogue};
}

std::vector<Instruction*> Kernel::loads() {
  std::vector<Instruction*> all;
  for (const Body* body : bodies()) {
    for (Instruction& step : const_cast<Body*>(body)->instructions) {
      if (step.kind == Instruction::Kind::load) all.push_back(&step);
    }
  }
  return all;
}

std::vector<Access> Kernel::accesses() const {
  std::vector<Access> list;
  const auto note = [&](const Access& access) {
    const auto known = std::ranges::find(list, access.slot, &Access::slot);
    if (known == list.end()) {
      list.push_back(access);
    } else {
      known->written |= access.written;
    }
  };
  for (const Body* body : bodies()) {
    for (const Instruction& step : body->instructions) {
      if (step.kind == Instruction::Kind::load) note({step.source, step.dtype, false});
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) note({outputs[i], epilogue.dtype_of_result(i), true});
  return list;
}

std::vector<int> Kernel::parameter_slots() const {
  return map_to_vector(epilogue.instructions, [&](const Instruction& step) {
    return step.kind == Instruction::Kind::load ? step.source : outputs[step.source];
  });
}

}  // namespace anygpu
