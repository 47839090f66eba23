#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "device/device_info.h"

namespace anygpu {

constexpr std::string_view kBuiltInDevice = "cpu";

// The one of `devices` that a name stands for:
//   auto        the best GPU, else cpu
//   cpu         the built-in device
//   gpu         the best GPU
//   gpu:N       the Nth GPU
//   cudaN       the Nth NVIDIA GPU
//   openclP:D   the device with that id
//   vulkanN     the same
// Any other text is part of a device's name, in either case.
std::optional<DeviceInfo> look_up_device(std::string_view typed_name,
                                         const std::vector<DeviceInfo>& devices);

// Says that there is no such device, and lists what there is.
std::string no_device_message(std::string_view name, const std::vector<DeviceInfo>& devices,
                              std::string_view default_id);

}  // namespace anygpu
