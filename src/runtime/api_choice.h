// Which API serves a card that has both OpenCL and Vulkan.
#pragma once

#include "device/disk_cache.h"
#include "device/driver_task.h"

namespace anygpu {

// The one that was faster when the card was first used. That is measured now, if this is the first
// use. NVIDIA's own driver keeps OpenCL, and so does every card while ANYGPU_TUNING is off.
DeviceInfo faster_api(const DeviceInfo& opencl, const DeviceInfo& vulkan);

// The same without measuring: OpenCL, unless Vulkan has won before.
DeviceInfo kept_api(const DiskCache& choices, const DeviceInfo& opencl, const DeviceInfo& vulkan);
DiskCache api_choices();

extern const DriverTaskHandler kApiSpeedTask;

}  // namespace anygpu
