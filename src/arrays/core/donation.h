#pragma once

#include <map>
#include <set>

#include "arrays/core/leaves.h"

namespace ag {

// The large inputs of a lazy graph that nothing will need when it has run. `nodes` are all of the
// graph's, oldest first. The caller holds no handles to them but those, and any to `materialized`:
// the outputs that will let go of their inputs.
Values dying_inputs(const Values& nodes, const std::set<Value>& materialized);

// For some of the outputs `takers`, one of the `dying` inputs whose memory they can take.
std::map<Value, Value> find_donations(const Values& takers, const Values& dying);

}  // namespace ag
