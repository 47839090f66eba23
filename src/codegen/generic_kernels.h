#pragma once

#include <map>
#include <mutex>

#include "codegen/generators/generators.h"
#include "compiler/ir/plan.h"

namespace anygpu::codegen {

// Remembers the generic kernels that a device has built. A new shape gets one of those if it can,
// although another tile or a wider vector would suit it a little better. It is thread-safe.
class GenericKernels {
 public:
  KernelCode generate(const Kernel& kernel, const GpuTarget& target, const Dialect& dialect,
                      const ShapeChange& change);

 private:
  struct Known {
    Variant variant;
    size_t text_hash;
  };

  std::vector<Known> known_for(const std::string& outline);

  std::mutex mutex_;
  std::map<std::string, std::vector<Known>> known_;  // by outline
};

// The kernels that other sizes of the plan's graph may need, because their sums are split where
// these are whole, or the other way round. They are for building, and cannot be run.
std::vector<Kernel> kernels_for_other_sizes(const Plan& plan, const GpuTarget& target);

}  // namespace anygpu::codegen
