#include "device/device_info.h"

#include <fmt/core.h>

#include "support/text.h"

namespace anygpu {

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
