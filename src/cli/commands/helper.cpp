#include "cli/commands/helper.h"

#include "backends/opencl/build_helpers.h"
#include "backends/opencl/driver/probe.h"
#include "backends/vulkan/backend.h"
#include "doctor/report.h"
#include "doctor/suite.h"
#include "runtime/api_choice.h"
#include "runtime/devices.h"
#include "runtime/known_answer.h"
#include "runtime/matrix_trials.h"

namespace anygpu::cli {

std::optional<int> serve_as_helper(const std::vector<std::string>& arguments) {
  serve_driver_task(arguments, {opencl::kProbeTask, vulkan::kProbeTask, kKnownAnswerTask,
                                kWarpgroupTask, kMatrixTrialTask, kApiSpeedTask, kCalibrationTask,
                                doctor::kDeviceTask, doctor::kTrialTask});
  return opencl::serve_as_build_helper(arguments);
}

}  // namespace anygpu::cli
