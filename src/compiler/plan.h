#pragma once

#include <string>
#include <vector>

#include "compiler/kernel.h"
#include "graph/value.h"

namespace anygpu {

constexpr int64_t kTensorAlignment = 256;

// The memory of one tensor.
struct Slot {
  int64_t bytes = 0;
  int slab = -1;  // -1 for the caller's own tensors
  int64_t offset = 0;
};

// Kernels that do not depend on each other, so that a device may launch them as one.
using Stage = std::vector<Kernel>;

struct Plan {
  std::vector<Slot> slots;  // the caller's tensors first, in their order, then the temporaries
  std::vector<int64_t> slab_bytes;
  std::vector<Stage> stages;
  std::vector<Value> products =
      {};  // the nodes that the kernels of products come from, for a tuner
};

std::string describe(const Plan& plan);

}  // namespace anygpu
