#pragma once

#include <set>

#include "compiler/ir/plan.h"

namespace anygpu {

// Orders the kernels so that kernel i follows all of after[i]. The order stays close to the given
// one, which keeps temporaries short-lived, but small kernels wait until they can share a stage.
std::vector<Stage> schedule(std::vector<Kernel> kernels, std::vector<std::set<int>> after);

}  // namespace anygpu
