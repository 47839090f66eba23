#pragma once

#include <set>

#include "backends/vulkan/driver/api.h"
#include "codegen/glsl/dialect.h"
#include "device/driver_report.h"

namespace anygpu::vulkan {

// What a device says about itself.
struct PhysicalDevice {
  VkPhysicalDevice handle = nullptr;
  ListedDevice listed = {};
  VkPhysicalDeviceLimits limits = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  uint32_t heap = 0;  // for tensors
  uint32_t queue_family = 0;
  codegen::glsl::Features features = {};
  std::set<std::string, std::less<>> extensions = {};
};

// The devices that kernels can run on. `problems` gets the reason for each that is left out.
// Devices that nothing tells apart are numbered by their `device_index`.
std::vector<PhysicalDevice> physical_devices(std::vector<std::string>& problems);

bool are_alike(const ListedDevice& a, const ListedDevice& b);

}  // namespace anygpu::vulkan
