#include "device/device_info.h"

#include <algorithm>

#include <fmt/core.h>

#include "support/text.h"

namespace anygpu {

int64_t memory_budget(const DeviceInfo& device) {
  constexpr int64_t kLargestReserve = int64_t{512} << 20;
  return device.memory_bytes - std::min(device.memory_bytes / 16, kLargestReserve);
}

std::string summary_of(const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return device.name + " (CPU)";
  return fmt::format("{} ({}, {})", device.name,
                     device.kind == DeviceKind::gpu ? "GPU" : "accelerator",
                     format_bytes(device.memory_bytes));
}

std::string describe(const DeviceInfo& device) {
  return device.id + " " + summary_of(device);
}

}  // namespace anygpu
