#include "codegen/deduplication.h"

#include <algorithm>
#include <bit>

namespace anygpu::codegen {
namespace {

// Generated code refers to a tensor only by its index among the kernel's accesses.
void anonymise(Kernel& kernel) {
  const std::vector<Access> accesses = kernel.accesses();
  const auto renumber = [&](int& slot) {
    slot = static_cast<int>(std::ranges::find(accesses, slot, &Access::slot) - accesses.begin());
  };
  for (Instruction* load : kernel.loads()) renumber(load->source);
  std::ranges::for_each(kernel.outputs, renumber);
  kernel.origins.clear();
  kernel.whole = nullptr;
}

// A cheap key, so that few kernels are compared in full. It also separates 0 from -0, which compare
// equal.
std::vector<int64_t> signature_of(const Kernel& kernel) {
  std::vector<int64_t> signature = {kernel.elements};
  for (const Body* body : kernel.bodies()) {
    for (const Instruction& step : body->instructions) {
      signature.push_back(std::bit_cast<int64_t>(step.value));
    }
  }
  return signature;
}

// Tensors must stay aligned for the widest vector.
constexpr int64_t kAlignedElements = 16;

}  // namespace

std::vector<size_t> first_equals(std::vector<Kernel> kernels) {
  std::map<std::vector<int64_t>, std::vector<size_t>> distinct_by_signature;
  std::vector<size_t> firsts;
  for (Kernel& kernel : kernels) {
    anonymise(kernel);
    std::vector<size_t>& similar = distinct_by_signature[signature_of(kernel)];
    const auto equal =
        std::ranges::find_if(similar, [&](size_t i) { return kernels[i] == kernel; });
    firsts.push_back(equal != similar.end() ? *equal : similar.emplace_back(firsts.size()));
  }
  return firsts;
}

HoistedKernel hoist_offsets(Kernel kernel, bool only_of_scalars) {
  std::map<int, int64_t> skipped_bytes;
  for (const Access& access : kernel.accesses()) {
    // The offset of single bytes might outgrow its 32 bits.
    if (access.written || size_of(access.dtype) == 1) continue;
    std::vector<Instruction*> loads = kernel.loads();
    std::erase_if(loads, [&](const Instruction* load) { return load->source != access.slot; });
    int64_t first = INT64_MAX;
    for (const Instruction* load : loads) first = std::min(first, load->index.min());
    const bool reads_scalars = std::ranges::all_of(
        loads, [](const Instruction* load) { return load->index.terms().empty(); });
    if (only_of_scalars && !reads_scalars) continue;
    const int64_t alignment = reads_scalars ? 1 : kAlignedElements;
    const int64_t skipped = std::max<int64_t>(first, 0) / alignment * alignment;
    if (skipped == 0) continue;
    for (Instruction* load : loads) load->index = load->index - skipped;
    skipped_bytes[access.slot] = skipped * size_of(access.dtype);
  }
  return {std::move(kernel), std::move(skipped_bytes)};
}

}  // namespace anygpu::codegen
