#pragma once

#include <memory>

#include "device/device.h"

namespace anygpu::doctor {

// Floating-point operations per second in a square matrix product, by the host's clock. The
// matrices grow until a product takes some milliseconds, so a slow card stays clear of its
// watchdog.
double measure_flops(const std::shared_ptr<Device>& device);

}  // namespace anygpu::doctor
