#pragma once

#include "compiler/fusion/groups.h"
#include "compiler/fusion/lowering.h"

namespace anygpu {

// Kernel fusion: groups the materialized nodes, so that each group becomes one kernel.
std::vector<Group> fuse(const Values& outputs, const Target& target);

// Lowers a group to a kernel, which stores each member that has a slot.
Kernel build_kernel(const Values& members, const SlotMap& slots);

}  // namespace anygpu
