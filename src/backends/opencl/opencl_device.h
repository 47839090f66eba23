#pragma once

#include <memory>

#include "codegen/gpu_target.h"
#include "device/device.h"

namespace anygpu::opencl {

// Opens the device with the id `device.id`. Kernels and limits follow the rest of `device`, and not
// what the driver says, so one device can pose as another.
std::shared_ptr<Device> open_device(const DeviceInfo& device, GpuTarget::Override override = {});

}  // namespace anygpu::opencl
