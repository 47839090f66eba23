// Some drivers compute wrong numbers and report no error. This finds them before a user's run does.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "device/device.h"

namespace anygpu {

// Runs a product, a reduction and element-wise functions, and fails if the host disagrees.
void run_known_answer_test(const std::shared_ptr<Device>& device);

// "opencl0:0 ... failed the known-answer test: ...", or nothing if the OpenCL device passes. A pass
// is remembered for this device and driver; a failure only until the program ends.
std::optional<std::string> known_answer_failure(const DeviceInfo& device);

}  // namespace anygpu
