// Asks one driver what it has, without trusting it.
#pragma once

#include <string>
#include <vector>

#include "backends/opencl/driver/drivers.h"
#include "device/driver_report.h"

namespace anygpu::opencl {

// Loads the driver in a child process. The devices have no ids yet.
DriverReport probe(const Driver& driver);
extern const DriverTaskHandler kProbeTask;

std::vector<cl_device_id> devices_of(cl_platform_id platform);

}  // namespace anygpu::opencl
