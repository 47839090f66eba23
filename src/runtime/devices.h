// The devices of the built-in back ends, for front ends.
#pragma once

#include "device/driver_task.h"
#include "device/registry.h"

namespace anygpu {

// Each card once, and then `cpu`.
std::vector<DeviceInfo> list_devices();

// Registry::select(), with the known-answer test.
Selection select_device(std::string_view name);

DeviceInfo find_device(std::string_view name);

// For a user's own kernel. Fails on another GPU back end, and names the OpenCL device to take.
void require_opencl(const DeviceInfo& device, std::string_view kernel);

// Fails if the device does not pass the known-answer test. Products use the tiles that the tuner
// has measured, so the first use of a GPU may take some seconds.
std::shared_ptr<Device> open_device(const DeviceInfo& device);

extern const DriverTaskHandler kCalibrationTask;

}  // namespace anygpu
