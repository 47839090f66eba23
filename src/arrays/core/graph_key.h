#pragma once

#include <string>

#include "graph/scan.h"

namespace ag {

// Equal for graphs that one plan can compute. `nodes` are all of the graph's, oldest first.
std::string key_of(const anygpu::Values& nodes, const anygpu::Values& outputs);

}  // namespace ag
