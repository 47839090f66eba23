// How each launch of a step compares with what the device can do.
#pragma once

#include <string>
#include <vector>

#include "runtime/profiling.h"

namespace anygpu::cli {

struct KernelRow : LaunchProfile {
  double share_of_ceiling = 0;  // of the nearer one
  std::string ceiling = {};     // "multiply" or "memory"
};

struct KernelReport {
  Rates ceilings;
  std::vector<KernelRow> rows;
};

// Measures the ceilings.
KernelReport report_kernels(const std::vector<LaunchTime>& launches,
                            const std::shared_ptr<Device>& device, Precision precision);

std::string kernel_table(const KernelReport& report);

}  // namespace anygpu::cli
