// A scan's step is compiled as a plan of its own. One kernel stands in for it while the outer plan
// is ordered and placed in memory, and then gives way to the step's kernels.
#pragma once

#include "compiler/fusion/lowering.h"
#include "compiler/ir/plan.h"

namespace anygpu {

// `results` are the op::Scan nodes of one loop. They and their inputs have slots, and the loop adds
// others to `plan` for its own use.
Kernel plan_loop(const std::vector<Value>& results, const SlotMap& slots, Plan& plan,
                 const Target& target, Precision precision);

void expand_loops(Plan& plan);

}  // namespace anygpu
