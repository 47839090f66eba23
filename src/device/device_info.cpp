#include "device/device_info.h"

#include <algorithm>

#include <fmt/core.h>

#include "os/graphics_cards.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {

int64_t memory_budget(const DeviceInfo& device) {
  constexpr int64_t kLargestReserve = int64_t{512} << 20;
  return device.memory_bytes - std::min(device.memory_bytes / 16, kLargestReserve);
}

void check_allocation(const DeviceInfo& device, int64_t bytes, int64_t bytes_in_use) {
  if (bytes > device.max_buffer_bytes) {
    fail<TooLarge>("cannot allocate {}: {} allows at most {} in one buffer", format_bytes(bytes),
                   device.name, format_bytes(device.max_buffer_bytes));
  }
  if (bytes_in_use + bytes > memory_budget(device)) {
    fail<TooLarge>(
        "cannot allocate {}: {} has {}, of which {} are for tensors, and {} are in use. Try a "
        "smaller batch",
        format_bytes(bytes), device.name, format_bytes(device.memory_bytes),
        format_bytes(memory_budget(device)), format_bytes(bytes_in_use));
  }
}

std::string lost_device_message(const std::string& name, const std::string& drivers_error) {
  return fmt::format(
      "{} stopped working: {}. A driver resets a device that runs out of memory, faults, or keeps "
      "the screen waiting. Start again from the last snapshot, with a smaller batch. If it happens "
      "again, ANYGPU_DEBUG=buffers names the kernel",
      name, drivers_error);
}

// By name, because not every system's vendor ids are the PCI ones.
uint32_t pci_vendor_of(const DeviceInfo& device) {
  if (contains_ignoring_case(device.vendor, "amd") ||
      contains_ignoring_case(device.vendor, "advanced micro"))
    return os::kAmd;
  if (contains_ignoring_case(device.vendor, "intel")) return os::kIntel;
  return contains_ignoring_case(device.vendor, "nvidia") ? os::kNvidia : 0;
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
