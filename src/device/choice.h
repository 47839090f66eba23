#pragma once

#include <string_view>
#include <vector>

#include "device/device_info.h"

namespace anygpu {

// What to tell a user whose machine has no device at all.
extern const std::string_view kNoDeviceAdvice;

// The one of `devices` that `name` stands for:
//   auto        the best GPU, else a CPU
//   gpu, cpu    the best of that kind
//   gpu:N       the Nth GPU
//   cudaN       the Nth NVIDIA GPU
//   openclP:D   the device with that id
// Any other text is part of a device's name, in either case. The error lists what there is.
DeviceInfo choose_device(std::string_view name, const std::vector<DeviceInfo>& devices);

}  // namespace anygpu
