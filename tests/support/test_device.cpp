#include "support/test_device.h"

#include <fmt/core.h>

#include "os/process.h"
#include "runtime/devices.h"

namespace anygpu::testing {
namespace {

// Without a GPU, `auto` would leave the OpenCL kernels untested.
DeviceInfo device_to_test() {
  if (const auto name = os::environment("ANYGPU_DEVICE")) return find_device(*name);
  const DeviceInfo best = find_device("auto");
  return best.kind == DeviceKind::gpu ? best : list_devices().front();
}

}  // namespace

std::shared_ptr<Device> test_device() {
  // Never destroyed, because a driver may be gone before the static destructors run.
  static const auto* const device = [] {
    const DeviceInfo info = device_to_test();
    fmt::print(stderr, "Testing on {}\n", describe(info));
    return new std::shared_ptr<Device>(open_device(info));
  }();
  return *device;
}

}  // namespace anygpu::testing
