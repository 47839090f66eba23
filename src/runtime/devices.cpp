#include "runtime/devices.h"

#include "backends/built_in.h"
#include "device/debugging.h"
#include "runtime/known_answer.h"
#include "support/error.h"
#include "tuner/calibration.h"

namespace anygpu {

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
  const Backend& backend = built_in_backends().backend_of(device.id);
  const auto* gpus = dynamic_cast<const codegen::GpuBackend*>(&backend);
  if (gpus == nullptr) return backend.open(device);
  DeviceInfo checked = device;
  checked.has_warpgroups = has_working_warpgroups(*gpus, device);
  report_milestone("chose and checked the device");
  return gpus->open_gpu(checked, tuner::measured_tilings(*gpus, checked));
}

}  // namespace anygpu
