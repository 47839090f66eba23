// Nets repeat their blocks, so most kernels differ from an earlier one only in their tensors.
#pragma once

#include "compiler/ir/kernel.h"

namespace anygpu::codegen {

// For each kernel, the index of the first one that gets the same code.
std::vector<size_t> first_equals(std::vector<Kernel> kernels);

}  // namespace anygpu::codegen
