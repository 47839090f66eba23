// Keeps each driver's report, so that a warm start loads only the driver that it runs on.
#pragma once

#include "backends/opencl/driver/probe.h"

namespace anygpu::opencl {

// Probes again when cached_report() would, and after a change of the driver or driver_variables().
DriverReport cached_probe(const Driver& driver);

void forget_probe(const Driver& driver);

// Differs between two installations of a driver, and between two settings of driver_variables().
std::string identity_of(const Driver& driver);

}  // namespace anygpu::opencl
