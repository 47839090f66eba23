// Some drivers compute wrong numbers and report no error. This finds them before a user's run does.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codegen/gpu_backend.h"
#include "device/device.h"
#include "device/driver_task.h"

namespace anygpu {

// Runs a product, a reduction and element-wise functions, and fails if the host disagrees.
void run_known_answer_test(const std::shared_ptr<Device>& device);

// "DEVICE failed the known-answer test: ...", or nothing if it passes or has no driver. A pass is
// stored on disk for this device and driver. A failure is remembered until the program ends.
std::optional<std::string> known_answer_failure(const DeviceInfo& device);

// Whether an NVIDIA card's warpgroup instructions give right answers. They rest on behaviour that
// the driver does not document. It warns if they do not. An answer, right or wrong, is stored on
// disk; a test that gave none runs again.
bool has_working_warpgroups(const codegen::GpuBackend& backend, const DeviceInfo& device);

extern const DriverTaskHandler kKnownAnswerTask;
extern const DriverTaskHandler kWarpgroupTask;

}  // namespace anygpu
