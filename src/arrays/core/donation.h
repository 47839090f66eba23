#pragma once

#include <map>
#include <set>

#include "graph/scan.h"

namespace ag {

// For some outputs of a lazy graph, an input whose memory they can take because nothing will need
// it afterwards. `nodes` are all of the graph's, oldest first. The caller holds no handles to them
// but those, and any to `materialized`: the outputs that will let go of their inputs.
std::map<anygpu::Value, anygpu::Value> find_donations(const anygpu::Values& nodes,
                                                      const std::set<anygpu::Value>& materialized);

}  // namespace ag
