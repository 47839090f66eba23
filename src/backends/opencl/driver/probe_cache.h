// Keeps each driver's report, so that a warm start loads only the driver that it runs on.
#pragma once

#include "backends/opencl/driver/probe.h"

namespace anygpu::opencl {

// Probes again after a restart, or a change of the driver, the system's libraries, the cards, their
// permissions or driver_variables(). A report with problems is only kept for some minutes.
DriverReport cached_probe(const Driver& driver);

void forget_probe(const Driver& driver);

// Differs between two installations of a driver, and between two settings of driver_variables().
std::string identity_of(const Driver& driver);

}  // namespace anygpu::opencl
