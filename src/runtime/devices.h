#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace anygpu {

// The OpenCL devices, each card once, and then `cpu`.
std::vector<DeviceInfo> list_devices();

struct Selection {
  DeviceInfo device;
  std::string reason;                 // why `auto` is `cpu`, in one line; else empty
  std::vector<std::string> warnings;  // drivers and GPUs that were passed over, unless in `reason`
};

// `name` is auto, cpu, gpu, gpu:N, openclP:D, cudaN or part of a device's name. A device that is
// asked for by name is never replaced by another: the error lists the ones that exist. Asking for
// `cpu` touches no driver.
Selection select_device(std::string_view name);

DeviceInfo find_device(std::string_view name);

// The GPUs from the best down, until one for which `failure_of` returns nothing.
using DeviceTest = std::function<std::optional<std::string>(const DeviceInfo&)>;
Selection select_automatically(const DeviceTest& failure_of);

// Fails if the device does not pass the known-answer test. Its products follow what has been
// measured on it, which the first use of a GPU may take some seconds for.
std::shared_ptr<Device> open_device(const DeviceInfo& device);

}  // namespace anygpu
