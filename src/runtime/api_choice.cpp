#include "runtime/api_choice.h"

#include <cmath>

#include "backends/built_in.h"
#include "runtime/ceilings.h"
#include "runtime/devices.h"
#include "runtime/known_answer.h"
#include "support/error.h"
#include "support/warning.h"
#include "tuner/tune.h"

namespace anygpu {
namespace {

// A smaller lead may be noise, and only OpenCL runs users' own kernels.
constexpr double kClearLead = 1.05;

constexpr int kSpeedTimeFactor = 6;

std::string key_of(const DeviceInfo& opencl, const DeviceInfo& vulkan) {
  return device_and_driver(opencl) + '\n' + device_and_driver(vulkan);
}

bool always_keeps_opencl(const DeviceInfo& opencl) {
  return opencl.compute_capability > 0 || tuner::mode() == tuner::Mode::off;
}

// The geometric mean of the FLOPS in float32 and in float16, where matrix units count.
std::string measure_speed(const std::string& id) {
  const std::shared_ptr<Device> device = open_device(built_in_backends().at(id));
  return std::to_string(std::llround(
      std::sqrt(measure_flops(device, Precision::fp32) * measure_flops(device, Precision::fp16))));
}

// Nothing for a device that could not be measured.
std::optional<double> speed_of(const DeviceInfo& device) {
  if (known_answer_failure(device)) return std::nullopt;
  const os::Outcome outcome = run_driver_task([&] { return measure_speed(device.id); },
                                              {kApiSpeedTask.name, device.id}, kSpeedTimeFactor);
  if (outcome.ending != os::Ending::returned) return std::nullopt;
  return static_cast<double>(std::stoll(outcome.text));
}

}  // namespace

constinit const DriverTaskHandler kApiSpeedTask = {"api-speed", measure_speed};

DiskCache api_choices() {
  return {cache_folder("tuning"), "choice of API, test 1"};
}

DeviceInfo kept_api(const DiskCache& choices, const DeviceInfo& opencl, const DeviceInfo& vulkan) {
  if (always_keeps_opencl(opencl)) return opencl;
  return choices.find(key_of(opencl, vulkan)) == "Vulkan" ? vulkan : opencl;
}

DeviceInfo faster_api(const DeviceInfo& opencl, const DeviceInfo& vulkan) {
  const DiskCache cache = api_choices();
  if (!always_keeps_opencl(opencl) && !cache.find(key_of(opencl, vulkan)) && cache.can_store()) {
    inform(fmt::format("Timing OpenCL and Vulkan on {}, once; that takes a while", opencl.name));
    const double with_opencl = speed_of(opencl).value_or(0);
    const double with_vulkan = speed_of(vulkan).value_or(0);
    cache.store(key_of(opencl, vulkan),
                with_vulkan > with_opencl * kClearLead ? "Vulkan" : "OpenCL");
  }
  const DeviceInfo kept = kept_api(cache, opencl, vulkan);
  const DeviceInfo& other = kept.id == opencl.id ? vulkan : opencl;
  return known_answer_failure(kept) && !known_answer_failure(other) ? other : kept;
}

}  // namespace anygpu
