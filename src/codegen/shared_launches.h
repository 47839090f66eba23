// Launches that run several small kernels, each of which would take less time than its launch.
#pragma once

#include <span>

#include "codegen/generators/generators.h"
#include "codegen/launches.h"

namespace anygpu::codegen {

// A kernel with its code and its memory.
struct Part {
  const Kernel* kernel;
  KernelCode code;
  std::vector<Access> accesses;
  std::vector<Place> places;  // one per access

  uint32_t offset_in_elements(size_t access) const {
    return static_cast<uint32_t>(places[access].offset / size_of(accesses[access].dtype));
  }
};

// Kernels that do not depend on each other.
using Batch = std::span<const Part>;

// Whether the parts, which follow each other, can be in one kernel function.
bool can_share_launch(std::span<const Part> parts);

// Runs the kernels side by side.
Launch batched_launch(Batch parts, const GpuTarget& target, const Dialect& dialect);

// Whether one work-group runs all of them in about the time that a launch takes.
bool is_tiny(Batch parts);

// Runs tiny batches one after another, in one work-group.
Launch chained_launch(std::span<const Batch> batches, const GpuTarget& target,
                      const Dialect& dialect);

}  // namespace anygpu::codegen
