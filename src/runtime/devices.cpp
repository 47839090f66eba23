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
    DeviceInfo i = device;
    i.kind = DeviceKind::gpu;
    i.vendor = "NVIDIA";
    i.memory_bytes = 80LL << 30;
    i.max_buffer_bytes = 20LL << 30;
    i.local_memory_bytes = 48 << 10;
    i.compute_units = 132;
    i.max_group_size = 1024;
    i.vector_width = 1;
    i.warp_size = 32;
    i.compute_capability = 90;
    i.has_warpgroups = true;
    if (pose[0] == 'a') {
      i.vendor = "AMD";
      i.memory_bytes = 4LL << 30;
      i.max_buffer_bytes = 1LL << 30;
      i.local_memory_bytes = 32 << 10;
      i.compute_units = 36;
      i.max_group_size = 256;
      i.warp_size = i.compute_capability = 0;
      i.has_warpgroups = false;
    auto* t = new codegen::GpuTarget(i);
    auto* g = new codegen::GenericKernels;
      auto ls = generate_launches(plan, placement_of(plan, a).places, *t,
      ls = concatenated(
      for (auto& l : ls)
        if (const char* d = getenv("ANYGPU_DUMP_DIR"); d && seen->insert(l.name).second)
          os::write_file_atomically(std::filesystem::path(d) / (l.name + ".cl"),
                                    codegen::opencl_c::prelude() + l.source,
    });
  if (const auto failure = known_answer_failure(device)) {
    fail("{}\nUse another device, such as --device cpu. {}.", *failure, kAskTheDoctor);
  }
  const Backend& backend = built_in_backends().backend_of(device.id);
  const auto* gpus = dynamic_cast<const codegen::GpuBackend*>(&backend);
  if (gpus == nullptr) return backend.open(device);
  DeviceInfo checked = device;
  checked.has_warpgroups = has_working_warpgroups(device);
  report_milestone("chose and checked the device");
  return gpus->open_gpu(checked, tuner::measured_tilings(*gpus, checked));
}

}  // namespace anygpu
