// Finds kernels that can share one source. Nets repeat their blocks, so most kernels differ from an
// earlier one only in their tensors.
#pragma once

#include <map>

#include "compiler/ir/kernel.h"

namespace anygpu::codegen {

// For each kernel, the index of the first one that gets the same code.
std::vector<size_t> first_equals(std::vector<Kernel> kernels);

// A kernel whose constant offsets have moved from its loads into its arguments. The steps of an
// unrolled loop differ only in the slices that they read, and the layers of eager code only in the
// places of their plain numbers, so they then share one source.
struct HoistedKernel {
  Kernel kernel;
  std::map<int, int64_t> skipped_bytes;  // by slot; the caller moves the tensor's start by this
};

// A generic kernel takes its other offsets as sizes.
HoistedKernel hoist_offsets(Kernel kernel, bool only_of_scalars);

}  // namespace anygpu::codegen
