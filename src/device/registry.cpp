#include "device/registry.h"

#include <algorithm>

#include "device/choice.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {

const Backend& Registry::backend_of(std::string_view id) const {
  for (const Backend* backend : backends_) {
    if (id.starts_with(lowercase(backend->name()))) return *backend;
  }
  fail("no back end has the device {}", id);
}

DeviceList Registry::list() const {
  DeviceList all;
  for (const Backend* backend : backends_) {
    DeviceList list = backend->list();
    std::ranges::move(list.devices, std::back_inserter(all.devices));
    std::ranges::move(list.problems, std::back_inserter(all.problems));
    for (const std::string& problem : list.broken_drivers) {
      all.broken_drivers.push_back(problem + "; going without");
    }
  }
  return all;
}

DeviceInfo Registry::cpu() const {
  return backend_of(kBuiltInDevice).list().devices.at(0).info;
}

std::vector<DeviceInfo> Registry::devices() const {
  std::vector<DeviceInfo> devices;
  for (const auto& [info, same_card_as] : list().devices) {
    if (same_card_as.empty()) devices.push_back(info);
  }
  return devices;
}

std::optional<DeviceInfo> Registry::with_id(std::string_view id) const {
  for (const DeviceList::Entry& entry : list().devices) {
    if (entry.info.id == id) return entry.info;
  }
  return std::nullopt;
}

DeviceInfo Registry::at(std::string_view id) const {
  if (auto device = with_id(id)) return std::move(*device);
  fail("no driver lists the device {}", id);
}

std::string Registry::why_there_is_no_gpu(std::vector<std::string> failures) const {
  const bool found_none = failures.empty();
  for (const Backend* backend : backends_) {
    if (found_none && backend->name() != kBuiltInDevice && !backend->list().devices.empty()) {
      failures.push_back(fmt::format("no {} driver lists a GPU", backend->name()));
    }
  }
  std::ranges::move(list().problems, std::back_inserter(failures));
  return fmt::format("no GPU is usable: {}. {}", join(failures, "; "), kAskTheDoctor);
}

Selection Registry::select_automatically(const DeviceTest& test) const {
  const DeviceList all = list();
  std::vector<DeviceInfo> candidates = devices();
  std::vector<std::string> failures;
  while (const auto gpu = look_up_device("gpu", candidates)) {
    const std::optional<std::string> failure = test(*gpu);
    if (!failure) {
      std::ranges::copy(all.broken_drivers, std::back_inserter(failures));
      return {*gpu, {}, failures};
    }
    failures.push_back(first_line_of(*failure));
    std::erase_if(candidates, [&](const DeviceInfo& each) { return each.id == gpu->id; });
    // The same card may work under another driver.
    for (const auto& [info, same_card_as] : all.devices) {
      if (same_card_as == gpu->id) candidates.push_back(info);
    }
  }
  return {cpu(), why_there_is_no_gpu(failures), {}};
}

Selection Registry::select(std::string_view name, const DeviceTest& test) const {
  const std::string key = lowercase(trimmed(name));
  if (key == kBuiltInDevice) return {cpu(), {}, {}};
  const bool is_automatic = key == "auto" || key == "gpu";
  if (!is_automatic) {
    std::optional<DeviceInfo> device = with_id(key);
    if (!device) device = look_up_device(key, devices());
    if (device) return {*device, {}, list().broken_drivers};
  }
  Selection best = select_automatically(test);
  if (key == "auto" || (is_automatic && best.reason.empty())) return best;
  std::string message = no_device_message(name, devices(), best.device.id);
  if (!best.reason.empty()) message += "\nnote: " + best.reason;
  for (const std::string& warning : best.warnings) message += "\nnote: " + warning;
  throw Error(message);
}

}  // namespace anygpu
