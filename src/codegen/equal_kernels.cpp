#include "codegen/equal_kernels.h"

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
  for (Body* body : kernel.bodies()) {
    for (Instruction& step : body->instructions) {
      if (step.kind == Instruction::Kind::load) renumber(step.source);
    }
  }
  std::ranges::for_each(kernel.outputs, renumber);
  kernel.origins.clear();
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

}  // namespace anygpu::codegen
