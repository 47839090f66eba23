// The kernels that no other work joins: scatters, tallies and calls.
#pragma once

#include "compiler/fusion/lowering.h"

namespace anygpu {

// A node for each result of the call that `result` belongs to.
std::vector<Value> all_results_of(const Value& result);

Kernel build_unfused_kernel(const std::vector<Value>& members, const SlotMap& slots);

// The maps that must run first, for the members that a kernel only changes in part.
std::vector<Kernel> build_preparations(const std::vector<Value>& members, const SlotMap& slots);

}  // namespace anygpu
