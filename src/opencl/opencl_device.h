#pragma once

#include <memory>

#include "device/device.h"
#include "opencl/kernels/tuning.h"

namespace anygpu::opencl {

// Opens the device with the id `device.id`. Kernels and limits follow the rest of `device`, and not
// what the driver says, so one device can pose as another.
std::shared_ptr<Device> open_device(const DeviceInfo& device, Tuning::Override override = {});

}  // namespace anygpu::opencl
