#include "runtime/devices.h"

#include "device/choice.h"
#include "opencl/opencl_device.h"

namespace anygpu {

std::vector<DeviceInfo> list_devices() {
  return opencl::list_devices();
}

DeviceInfo find_device(std::string_view name) {
  return choose_device(name, list_devices());
}

std::shared_ptr<Device> open_device(const DeviceInfo& device) {
  return opencl::open_device(device);
}

}  // namespace anygpu
