#pragma once

#include <memory>
#include <vector>

#include "device/device.h"
#include "opencl/kernels/tuning.h"

namespace anygpu::opencl {

// Fails when there is none, with the drivers' reasons and what to install.
std::vector<DeviceInfo> list_devices();

// Opens the device with the id `device.id`. Kernels and limits follow the rest of `device`, and not
// what the driver says, so one device can pose as another.
std::shared_ptr<Device> open_device(const DeviceInfo& device, Tuning::Override override = {});

}  // namespace anygpu::opencl
