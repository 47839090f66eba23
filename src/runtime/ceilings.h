// A device's roofline: its peak arithmetic rate and memory bandwidth, by the host's clock. The work
// grows until it takes some milliseconds, so a slow card stays clear of its watchdog.
#pragma once

#include <memory>

#include "device/device.h"

namespace anygpu {

// In a square matrix product.
double measure_flops(const std::shared_ptr<Device>& device, Precision precision);

// In a copy, counting the bytes read and the bytes written.
double measure_bandwidth(const std::shared_ptr<Device>& device);

}  // namespace anygpu
