#include "cli/commands/helper.h"

#include "backends/opencl/build_helpers.h"
#include "backends/opencl/driver/probe.h"
#include "doctor/report.h"
#include "doctor/suite.h"
#include "runtime/devices.h"
#include "runtime/known_answer.h"

namespace anygpu::cli {

std::optional<int> serve_as_helper(const std::vector<std::string>& arguments) {
  serve_driver_task(arguments, {opencl::kProbeTask, kKnownAnswerTask, kWarpgroupTask,
                                kCalibrationTask, doctor::kDeviceTask, doctor::kTrialTask});
  return opencl::serve_as_build_helper(arguments);
}

}  // namespace anygpu::cli
