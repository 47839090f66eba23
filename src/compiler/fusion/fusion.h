#pragma once

#include "compiler/fusion/groups.h"
#include "compiler/fusion/lowering.h"

namespace anygpu {

std::vector<Group> fuse(const std::vector<Value>& outputs);

// Stores each member that has a slot.
Kernel build_kernel(const std::vector<Value>& members, const SlotMap& slots);

}  // namespace anygpu
