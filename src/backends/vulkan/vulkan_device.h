#pragma once

#include "backends/vulkan/driver/physical_device.h"
#include "codegen/gpu_backend.h"

namespace anygpu::vulkan {

// Kernels follow `info`, which may have lower limits than the physical device.
std::shared_ptr<codegen::GpuDevice> open_device(PhysicalDevice physical, const DeviceInfo& info,
                                                codegen::GpuTarget::Override tilings);

}  // namespace anygpu::vulkan
