#pragma once

#include "codegen/gpu_backend.h"

namespace anygpu::opencl {

// Opens the device with the id `device.id`. Kernels and limits follow the rest of `device`, not
// what the driver says, so a test can make one device imitate another.
std::shared_ptr<codegen::GpuDevice> open_device(const DeviceInfo& device,
                                                codegen::GpuTarget::Override tilings = {});

const codegen::GpuBackend& backend();

}  // namespace anygpu::opencl
