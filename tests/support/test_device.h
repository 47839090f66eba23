#pragma once

#include <memory>

#include "device/device.h"

namespace anygpu::testing {

// The device that ANYGPU_DEVICE names, else the default one. All tests of a program share it.
std::shared_ptr<Device> test_device();

}  // namespace anygpu::testing
