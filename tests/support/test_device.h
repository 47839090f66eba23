#pragma once

#include <memory>

#include "device/device.h"

namespace anygpu::testing {

// The device that ANYGPU_DEVICE names, else the best GPU, else the first OpenCL device, else cpu.
// All tests of a program share it.
std::shared_ptr<Device> test_device();

}  // namespace anygpu::testing
