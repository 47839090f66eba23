#pragma once

#include "codegen/gpu_backend.h"
#include "device/registry.h"

namespace anygpu {

// The back ends of this build.
const Registry& built_in_backends();

// The back end of a device that runs generated kernels. Null for another device.
const codegen::GpuBackend* gpu_backend_of(std::string_view id);

}  // namespace anygpu
