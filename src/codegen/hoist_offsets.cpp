#include "codegen/hoist_offsets.h"

#include <algorithm>

namespace anygpu::codegen {
namespace {

// Tensors must stay aligned for the widest vector.
constexpr int64_t kAlignedElements = 16;

std::vector<Instruction*> loads_of(Kernel& kernel, int slot) {
  std::vector<Instruction*> loads;
  for (Body* body : kernel.bodies()) {
    for (Instruction& step : body->instructions) {
      if (step.kind == Instruction::Kind::load && step.source == slot) loads.push_back(&step);
    }
  }
  return loads;
}

}  // namespace

HoistedKernel hoist_offsets(Kernel kernel) {
  std::map<int, int64_t> skipped_bytes;
  for (const Access& access : kernel.accesses()) {
    // The offset of single bytes might outgrow its 32 bits.
    if (access.written || size_of(access.dtype) == 1) continue;
    const std::vector<Instruction*> loads = loads_of(kernel, access.slot);
    int64_t first = INT64_MAX;
    for (const Instruction* load : loads) first = std::min(first, load->index.min());
    const int64_t skipped = std::max<int64_t>(first, 0) / kAlignedElements * kAlignedElements;
    if (skipped == 0) continue;
    for (Instruction* load : loads) load->index = load->index - skipped;
    skipped_bytes[access.slot] = skipped * size_of(access.dtype);
  }
  return {std::move(kernel), std::move(skipped_bytes)};
}

}  // namespace anygpu::codegen
