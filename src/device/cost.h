// The work that a kernel has to do, whichever device runs it.
#pragma once

#include <vector>

#include "compiler/ir/plan.h"

namespace anygpu {

struct Cost {
  int64_t flops = 0;  // two for each multiply-add of a product; other arithmetic is not counted
  int64_t bytes = 0;  // to and from memory, if each element moves once
  std::vector<ProductShape> products = {};

  Cost& operator+=(const Cost& other);
};

// One for each kernel, in the plan's order.
std::vector<Cost> kernel_costs(const Plan& plan);

}  // namespace anygpu
