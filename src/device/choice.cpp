#include "device/choice.h"

#include <algorithm>
#include <tuple>

#include "support/error.h"
#include "support/text.h"

namespace anygpu {

namespace {

using Devices = std::vector<DeviceInfo>;

bool is_gpu(const DeviceInfo& device) {
  return device.kind == DeviceKind::gpu;
}

bool is_nvidia_gpu(const DeviceInfo& device) {
  return is_gpu(device) && contains_ignoring_case(device.vendor, "nvidia");
}

template <typename Predicate>
Devices only(Devices devices, Predicate wanted) {
  std::erase_if(devices, [&](const DeviceInfo& device) { return !wanted(device); });
  return devices;
}

// Memory is the proxy for speed, because clock rates and compute units do not compare across
// vendors. The built-in device beats a driver's CPU device, and accelerators, which are mostly
// emulators. Windows may list each card again, through a translation to Direct3D.
auto merit_of(const DeviceInfo& device) {
  const bool is_native = device.platform != "OpenCLOn12";
  return std::tuple(is_gpu(device), device.id == kBuiltInDevice, is_native,
                    !device.shares_host_memory, device.memory_bytes);
}

std::optional<DeviceInfo> best_of(const Devices& devices) {
  if (devices.empty()) return std::nullopt;
  return std::ranges::max(devices, {}, merit_of);
}

std::optional<DeviceInfo> nth_of(const Devices& devices, int index) {
  if (index >= std::ssize(devices)) return std::nullopt;
  return devices[index];
}

std::optional<int> number_after(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? parse_count(name.substr(prefix.size())) : std::nullopt;
}

}  // namespace

std::optional<DeviceInfo> look_up_device(std::string_view typed_name, const Devices& devices) {
  const std::string name = lowercase(trimmed(typed_name));
  if (name.empty()) return std::nullopt;
  if (name == "auto") return best_of(devices);
  if (name == "gpu") return best_of(only(devices, is_gpu));
  if (name == kBuiltInDevice) {
    return best_of(only(devices, [&](const DeviceInfo& device) { return device.id == name; }));
  }
  if (const auto index = number_after("gpu:", name)) return nth_of(only(devices, is_gpu), *index);
  if (const auto index = number_after("cuda", name)) {
    return nth_of(only(devices, is_nvidia_gpu), *index);
  }
  return best_of(only(devices, [&](const DeviceInfo& device) {
    return device.id == name || contains_ignoring_case(device.name, name);
  }));
}

std::string no_device_message(std::string_view name, const Devices& devices,
                              std::string_view default_id) {
  size_t width = 0;
  for (const DeviceInfo& device : devices) width = std::max(width, device.id.size());
  std::string message = fmt::format("no device \"{}\". This machine has:", name);
  for (const DeviceInfo& device : devices) {
    message += fmt::format("\n  {:<{}}  {}{}", device.id, width, summary_of(device),
                           device.id == default_id ? "   <- default" : "");
  }
  return message;
}

}  // namespace anygpu
