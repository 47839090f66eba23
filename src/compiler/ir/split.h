#pragma once

#include "compiler/ir/plan.h"

namespace anygpu {

// Into how many parts the target wants a kernel's sums split. It is 1 for a kernel without any.
int64_t splits_for(const Kernel& kernel, const Target& target);

// Split-K: a kernel that stores partial results in new slots, and one that reduces those and runs
// the epilogue. `checks_end` overrides whether the last part of a reduction may be shorter.
struct SplitKernel {
  Kernel partial;
  Kernel join;
};
SplitKernel split(const Kernel& kernel, int64_t splits, std::vector<Slot>& slots,
                  std::optional<bool> checks_end = {});

}  // namespace anygpu
