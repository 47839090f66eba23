#include "runtime/devices.h"

#include <algorithm>

#include "backends/cpu/cpu_device.h"
#include "backends/opencl/discovery.h"
#include "backends/opencl/opencl_device.h"
#include "device/choice.h"
#include "device/debugging.h"
#include "runtime/known_answer.h"
#include "support/error.h"
#include "support/text.h"
#include "tuner/calibration.h"

namespace anygpu {
namespace {

constexpr std::string_view kAskTheDoctor = "\"anygpu doctor\" says what to do";

std::vector<std::string> broken_drivers() {
  std::vector<std::string> problems;
  for (const opencl::ProbedDriver& each : opencl::discovered().drivers) {
    if (each.report.is_broken) problems.push_back(each.report.problems.at(0) + "; going without");
  }
  return problems;
}

std::string why_there_is_no_gpu(std::vector<std::string> failures) {
  const opencl::Discovery& discovery = opencl::discovered();
  if (failures.empty() && !discovery.devices.empty()) {
    failures.emplace_back("no OpenCL driver lists a GPU");
  }
  std::ranges::copy(discovery.problems, std::back_inserter(failures));
  return fmt::format("no GPU is usable: {}. {}", join(failures, "; "), kAskTheDoctor);
}

// Also under the drivers that list_devices() leaves out.
std::optional<DeviceInfo> with_id(const std::string& id) {
  for (const opencl::KnownDevice& device : opencl::discovered().devices) {
    if (device.info.id == id) return device.info;
  }
  return std::nullopt;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices;
  for (const opencl::KnownDevice& device : opencl::discovered().devices) {
    if (device.same_card_as.empty()) devices.push_back(device.info);
  }
  devices.push_back(cpu::device_info());
  return devices;
}

Selection select_automatically(const DeviceTest& failure_of) {
  std::vector<DeviceInfo> candidates = list_devices();
  std::vector<std::string> failures;
  while (const auto gpu = look_up_device("gpu", candidates)) {
    const std::optional<std::string> failure = failure_of(*gpu);
    if (!failure) {
      std::ranges::copy(broken_drivers(), std::back_inserter(failures));
      return {*gpu, {}, failures};
    }
    failures.push_back(first_line_of(*failure));
    std::erase_if(candidates, [&](const DeviceInfo& each) { return each.id == gpu->id; });
    // The same card may work under another driver.
    for (const opencl::KnownDevice& other : opencl::discovered().devices) {
      if (other.same_card_as == gpu->id) candidates.push_back(other.info);
    }
  }
  return {cpu::device_info(), why_there_is_no_gpu(failures), {}};
}

Selection select_device(std::string_view name) {
  const std::string key = lowercase(trimmed(name));
  if (key == kBuiltInDevice) return {cpu::device_info(), {}, {}};
  if (key == "auto" || key == "gpu") {
    Selection best = select_automatically(known_answer_failure);
    if (key == "auto" || best.reason.empty()) return best;
  } else {
    std::optional<DeviceInfo> device = with_id(key);
    if (!device) device = look_up_device(key, list_devices());
    if (device) return {*device, {}, broken_drivers()};
  }
  const Selection best = select_automatically(known_answer_failure);
  std::string message = no_device_message(name, list_devices(), best.device.id);
  if (!best.reason.empty()) message += "\nnote: " + best.reason;
  for (const std::string& warning : best.warnings) message += "\nnote: " + warning;
  throw Error(message);
}

DeviceInfo find_device(std::string_view name) {
  return select_device(name).device;
}

std::shared_ptr<Device> open_device(const DeviceInfo& device) {
  if (device.id == kBuiltInDevice) return cpu::open_device(device);
  if (const auto failure = known_answer_failure(device)) {
    fail("{}\nUse another device, such as --device cpu. {}.", *failure, kAskTheDoctor);
  }
  report_milestone("chose and checked the device");
  return opencl::open_device(device, tuner::measured_tilings(device));
}

}  // namespace anygpu
