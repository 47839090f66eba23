#include "runtime/devices.h"

#include "backends/built_in.h"
#include "device/debugging.h"
#include "runtime/known_answer.h"
#include "support/error.h"
#include "tuner/calibration.h"

namespace anygpu {

constinit const DriverTaskHandler kCalibrationTask = {
    tuner::kCalibrationTaskName, [](const std::string& id) {
      return tuner::measure_tile_sets(*gpu_backend_of(id), built_in_backends().at(id));
    }};

std::vector<DeviceInfo> list_devices() {
  return built_in_backends().devices();
}

Selection select_device(std::string_view name) {
  return built_in_backends().select(name, known_answer_failure);
}

DeviceInfo find_device(std::string_view name) {
  return select_device(name).device;
}

std::shared_ptr<Device> open_device(const DeviceInfo& device) {
  if (const auto failure = known_answer_failure(device)) {
    fail("{}\nUse another device, such as --device cpu. {}.", *failure, kAskTheDoctor);
  }
  const codegen::GpuBackend* gpus = gpu_backend_of(device.id);
  if (gpus == nullptr) return built_in_backends().backend_of(device.id).open(device);
  DeviceInfo checked = device;
  checked.has_warpgroups = has_working_warpgroups(*gpus, device);
  report_milestone("chose and checked the device");
  return gpus->open_gpu(checked, tuner::measured_tilings(*gpus, checked));
}

}  // namespace anygpu
