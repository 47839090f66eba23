// The times of launches, for ANYGPU_DEBUG=times and ANYGPU_TRACE.
#pragma once

#include "device/device.h"

namespace anygpu {

// Whether each new plan is to be timed in its first run.
bool are_plans_timed();

// Prints the times or adds them to the trace file, as the user has asked.
void report_times(const DeviceInfo& device, const std::vector<LaunchTime>& launches);

}  // namespace anygpu
