#include "device/choice.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "support/error.h"
#include "support/text.h"

namespace anygpu {

const std::string_view kNoDeviceAdvice =
    "no OpenCL device found. Install the OpenCL driver for your GPU. On Debian and Ubuntu that is\n"
    "  AMD     mesa-opencl-icd\n"
    "  Intel   intel-opencl-icd\n"
    "  NVIDIA  NVIDIA's display driver, with its OpenCL library\n"
    "  no GPU  pocl-opencl-icd, which runs on the CPU\n"
    "together with the loader, ocl-icd-libopencl1.";

namespace {

using Devices = std::vector<DeviceInfo>;

bool mentions(std::string_view text, std::string_view lowercase_part) {
  return lowercase(text).find(lowercase_part) != std::string::npos;
}

bool is_gpu(const DeviceInfo& device) {
  return device.kind == DeviceKind::gpu;
}

bool is_cpu(const DeviceInfo& device) {
  return device.kind == DeviceKind::cpu;
}

bool is_nvidia_gpu(const DeviceInfo& device) {
  return is_gpu(device) && mentions(device.vendor, "nvidia");
}

template <typename Predicate>
Devices only(Devices devices, Predicate wanted) {
  std::erase_if(devices, [&](const DeviceInfo& device) { return !wanted(device); });
  return devices;
}

// Memory stands in for speed: clock rates and compute units do not compare across vendors.
// Accelerators come last, since most of those that a PC lists are emulators.
auto merit_of(const DeviceInfo& device) {
  return std::tuple(is_gpu(device), is_cpu(device), !device.shares_host_memory,
                    device.memory_bytes);
}

std::optional<DeviceInfo> best_of(const Devices& devices) {
  if (devices.empty()) return std::nullopt;
  return *std::max_element(
      devices.begin(), devices.end(),
      [](const DeviceInfo& a, const DeviceInfo& b) { return merit_of(a) < merit_of(b); });
}

std::optional<DeviceInfo> nth_of(const Devices& devices, int index) {
  if (index >= std::ssize(devices)) return std::nullopt;
  return devices[index];
}

std::optional<int> number_after(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? parse_count(name.substr(prefix.size())) : std::nullopt;
}

std::optional<DeviceInfo> look_up(const std::string& name, const Devices& devices) {
  if (name.empty()) return std::nullopt;
  if (name == "auto") return best_of(devices);
  if (name == "gpu") return best_of(only(devices, is_gpu));
  if (name == "cpu") return best_of(only(devices, is_cpu));
  if (const auto index = number_after("gpu:", name)) return nth_of(only(devices, is_gpu), *index);
  if (const auto index = number_after("cuda", name)) {
    return nth_of(only(devices, is_nvidia_gpu), *index);
  }
  return best_of(only(devices, [&](const DeviceInfo& device) {
    return device.id == name || mentions(device.name, name);
  }));
}

std::string listing_of(const Devices& devices, const DeviceInfo& preferred) {
  std::string listing;
  for (const DeviceInfo& device : devices) {
    listing += fmt::format("\n  {}  {}{}", device.id, summary_of(device),
                           device.id == preferred.id ? "   <- default" : "");
  }
  return listing;
}

}  // namespace

DeviceInfo choose_device(std::string_view name, const std::vector<DeviceInfo>& devices) {
  const auto preferred = best_of(devices);
  if (!preferred) fail("{}", kNoDeviceAdvice);
  if (const auto device = look_up(lowercase(trimmed(name)), devices)) return *device;
  fail("no device \"{}\". This machine has:{}", name, listing_of(devices, *preferred));
}

}  // namespace anygpu
