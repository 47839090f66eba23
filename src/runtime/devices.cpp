#include "runtime/devices.h"

#include "backends/built_in.h"
#include "device/debugging.h"
#include "runtime/api_choice.h"
#include "runtime/known_answer.h"
#include "runtime/matrix_trials.h"
#include "support/error.h"
#include "tuner/calibration.h"

namespace anygpu {

constinit const DriverTaskHandler kCalibrationTask = {
    tuner::kCalibrationTaskName, [](const std::string& id) {
      return tuner::measure_tile_sets(*gpu_backend_of(id), built_in_backends().at(id));
    }};

std::vector<DeviceInfo> list_devices() {
  return built_in_backends().devices(std::bind_front(kept_api, api_choices()));
}

Selection select_device(std::string_view name) {
  return built_in_backends().select(name, known_answer_failure, faster_api);
}

DeviceInfo find_device(std::string_view name) {
  return select_device(name).device;
}

void require_opencl(const DeviceInfo& device, std::string_view kernel) {
  const Backend& opencl = built_in_backends().backend_of("opencl");
  const Backend* own = gpu_backend_of(device.id);
  if (own == nullptr || own == &opencl) return;
  std::string advice = fmt::format("This machine has none; {}", kAskTheDoctor);
  if (const auto same = built_in_backends().same_card_under(opencl, device.id)) {
    advice = fmt::format("This card is also {0}, so set ANYGPU_DEVICE={0}", same->id);
  } else if (const auto others = opencl.list().devices; !others.empty()) {
    advice =
        fmt::format("Set ANYGPU_DEVICE={} for {}", others[0].info.id, summary_of(others[0].info));
  }
  fail("the kernel \"{}\" is OpenCL C, and needs an OpenCL device in place of {}. {}", kernel,
       device.id, advice);
}

std::shared_ptr<Device> open_device(const DeviceInfo& device) {
  if (const auto failure = known_answer_failure(device)) {
    fail("{}\nUse another device, such as --device cpu. {}.", *failure, kAskTheDoctor);
  }
  const codegen::GpuBackend* gpus = gpu_backend_of(device.id);
  if (gpus == nullptr) return built_in_backends().backend_of(device.id).open(device);
  DeviceInfo checked = device;
  checked.has_warpgroups = has_working_warpgroups(*gpus, device);
  checked.matrix_unit = proven_matrix_unit(*gpus, device);
  report_milestone("chose and checked the device");
  return gpus->open_gpu(checked, tuner::measured_tilings(*gpus, checked));
}

}  // namespace anygpu
