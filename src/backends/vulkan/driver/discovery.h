// The devices of all Vulkan drivers, under names that stay the same from run to run.
#pragma once

#include "backends/vulkan/driver/physical_device.h"
#include "device/backend.h"

namespace anygpu::vulkan {

struct Discovery {
  std::vector<ListedDevice> devices;
  DeviceList list;
  std::string identity;  // it changes with the loader, the drivers' manifests and their variables

  const ListedDevice& device(std::string_view id) const;
};

// What a child process found when this was first called. If a driver crashes or hangs there, this
// sets VK_DRIVER_FILES to the others.
const Discovery& discovered();

// Loads the drivers into this process.
PhysicalDevice find_by_id(std::string_view id);

}  // namespace anygpu::vulkan
