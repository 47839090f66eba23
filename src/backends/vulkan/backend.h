#pragma once

#include "codegen/gpu_backend.h"
#include "device/driver_task.h"

namespace anygpu::vulkan {

// It lists nothing in a build without Vulkan.
const Backend& backend();

extern const DriverTaskHandler kProbeTask;

}  // namespace anygpu::vulkan
