#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace anygpu {

// Fails when there is none, and says what to install.
std::vector<DeviceInfo> list_devices();

// `name` is auto, cpu, gpu, gpu:N, openclP:D, cudaN or part of a device's name. A device that is
// asked for by name is never replaced by another: the error lists the ones that exist.
DeviceInfo find_device(std::string_view name);

std::shared_ptr<Device> open_device(const DeviceInfo& device);

}  // namespace anygpu
