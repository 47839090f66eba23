// How each launch of a step compares with what the device can do.
#pragma once

#include <string>
#include <vector>

#include "device/device.h"

namespace anygpu::cli {

struct Rates {
  double tflops = 0;
  double gigabytes_per_second = 0;
};

struct KernelRow {
  std::string name;
  std::vector<std::string> layers;
  std::vector<std::string> products;  // BATCHxROWSxCOLUMNSxDEPTH
  double ms = 0;
  int64_t flops = 0;
  int64_t bytes = 0;
  Rates rates = {};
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
