#pragma once

#include <string>

#include "graph/scan.h"

namespace ag {

// Equal for graphs that one plan can compute. `nodes` are all of the graph's, oldest first, but for
// any `parameters`.
std::string key_of(const anygpu::Values& nodes, const anygpu::Values& outputs,
                   const anygpu::Values& parameters = {});

}  // namespace ag
