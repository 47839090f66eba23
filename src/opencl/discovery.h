#pragma once

#include <string>
#include <vector>

#include "device/device_info.h"
#include "opencl/api.h"

namespace anygpu::opencl {

struct FoundDevice {
  cl_platform_id platform = nullptr;
  cl_device_id handle = nullptr;
  DeviceInfo info;
};

struct Discovery {
  std::vector<FoundDevice> devices;
  std::vector<std::string> problems;  // why a loader, a platform or a device was left out
};

// Asks every driver for its devices. One that fails hides none of the others, and shifts no id.
Discovery discover();

FoundDevice find_by_id(std::string_view id);

}  // namespace anygpu::opencl
