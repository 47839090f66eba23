// NVIDIA's driver compiles one program at a time in each process, so copies of this program share
// a large build. They only fill the kernel cache: what they fail at is compiled as usual.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "device/device_info.h"
#include "opencl/kernels/launches.h"

namespace anygpu::opencl {

// A program gets helpers by calling this first in main(). If it is itself a helper, this does the
// work and returns the exit status.
std::optional<int> enable_build_helpers(const std::vector<std::string>& arguments);

// Returns when the helpers are done, with their number. That is 0 where they would not pay. Calls
// `collect` now and then while they work, and once afterwards.
int compile_in_helpers(const DeviceInfo& device, const std::vector<const Launch*>& launches,
                       const std::function<void()>& collect);

}  // namespace anygpu::opencl
