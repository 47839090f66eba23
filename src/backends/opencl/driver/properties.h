// What a driver says about a device.
#pragma once

#include <string>

#include "backends/opencl/driver/api.h"
#include "device/device_info.h"

namespace anygpu::opencl {

// All but `id` and `platform`. Where a driver refuses a query that we can do without, the answer
// is a safe default.
DeviceInfo info_of(cl_device_id device);

// Whether the driver offers correctly rounded float division and square roots.
bool can_round_division(cl_device_id device);

// "0000:01:00.0", or nothing if the driver does not tell.
std::string pci_address_of(cl_device_id device);

}  // namespace anygpu::opencl
