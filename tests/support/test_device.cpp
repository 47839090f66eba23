#include "support/test_device.h"

#include <fmt/core.h>

#include "os/process.h"
#include "runtime/devices.h"

namespace anygpu::testing {

std::shared_ptr<Device> test_device() {
  // Never destroyed, because a driver may be gone before the static destructors run.
  static const auto* const device = [] {
    const DeviceInfo info = find_device(os::environment("ANYGPU_DEVICE").value_or("auto"));
    fmt::print(stderr, "Testing on {}\n", describe(info));
    return new std::shared_ptr<Device>(open_device(info));
  }();
  return *device;
}

}  // namespace anygpu::testing
