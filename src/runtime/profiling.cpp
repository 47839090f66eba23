#include "runtime/profiling.h"

#include <fmt/core.h>

#include "device/debugging.h"

namespace anygpu {
namespace {

void print_times(const std::vector<LaunchTime>& launches) {
  double total = 0;
  for (const auto& [name, origins, seconds, kernel_count, cost] : launches) {
    total += seconds;
    fmt::print(stderr, "times: {:9.4f} ms {:8.1f} GB/s {:7.2f} TFLOP/s  {}", seconds * 1e3,
               static_cast<double>(cost.bytes) / seconds / 1e9,
               static_cast<double>(cost.flops) / seconds / 1e12, name);
    for (const ProductShape& shape : cost.products) {
      fmt::print(stderr, " {}x{}x{}x{}", shape.batch, shape.rows, shape.columns, shape.depth);
    }
    fmt::print(stderr, "\n");
  }
  fmt::print(stderr, "times: {:9.4f} ms in {} launches\n", total * 1e3, launches.size());
}

}  // namespace

bool are_plans_timed() {
  return is_debugged(Debug::times);
}

void report_times(const DeviceInfo&, const std::vector<LaunchTime>& launches) {
  print_times(launches);
}

}  // namespace anygpu
