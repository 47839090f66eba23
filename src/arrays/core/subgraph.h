#pragma once

#include <string>

#include "arrays/core/leaves.h"

// The graph behind op::Inlined nodes.
struct anygpu::Subgraph {
  Subgraph(Values its_parameters, Values its_outputs);

  // The outputs of a copy on `arguments`. It gets its own copies of `numbers`, which are appended
  // to `copied_numbers` in their order.
  Values copy(const Values& arguments, Values& copied_numbers) const;

  Values parameters;
  Values outputs;
  Values nodes;     // all the others, oldest first
  Values numbers;   // the host scalars among those
  std::string key;  // equal for graphs that differ only in their numbers
};

namespace ag {

// Replaces each op::Inlined node by a copy of its graph, from the oldest to the newest.
Values expand_inlined(const Values& outputs, Values& copied_numbers);

}  // namespace ag
