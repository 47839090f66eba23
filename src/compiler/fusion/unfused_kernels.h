// The kernels that never fuse: attention, scatters, radix histograms and calls.
#pragma once

#include "compiler/fusion/lowering.h"

namespace anygpu {

Kernel build_unfused_kernel(const Values& members, const SlotMap& slots);

// The copies that must run first, to initialise the members that their kernel writes only in part.
std::vector<Kernel> build_preparations(const Values& members, const SlotMap& slots);

}  // namespace anygpu
