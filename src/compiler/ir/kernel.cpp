#include "compiler/ir/kernel.h"

#include <algorithm>
#include <utility>

namespace anygpu {

std::vector<const Body*> Kernel::bodies() const {
  if (const auto* reduce = std::get_if<ReduceWork>(&work)) return {&reduce->terms, &epilogue};
  if (const auto* product = std::get_if<ProductWork>(&work)) {
    return {&product->left, &product->right, &epilogue};
  }
  if (const auto* transform = std::get_if<TransformWork>(&work))
    return {&transform->elements, &epilogue};
  if (const auto* scatter = std::get_if<ScatterWork>(&work))
    return {&scatter->placements, &epilogue};
  if (const auto* tally = std::get_if<RadixHistogramWork>(&work))
    return {&tally->digits, &epilogue};
  return {&epilogue};
}

std::vector<Body*> Kernel::bodies() {
  std::vector<Body*> all;
  for (const Body* body : std::as_const(*this).bodies()) all.push_back(const_cast<Body*>(body));
  return all;
}

std::vector<Access> Kernel::accesses() const {
  std::vector<Access> list;
  const auto note = [&](const Access& access) {
    const auto known = std::find_if(list.begin(), list.end(),
                                    [&](const Access& other) { return other.slot == access.slot; });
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
  std::vector<int> slots;
  slots.reserve(epilogue.instructions.size());
  for (const Instruction& step : epilogue.instructions) {
    slots.push_back(step.kind == Instruction::Kind::load ? step.source : outputs[step.source]);
  }
  return slots;
}

}  // namespace anygpu
