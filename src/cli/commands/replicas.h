// From flags, or from a launcher's ranks, to the devices that train together.
#pragma once

#include <functional>
#include <memory>

#include "cli/flags/device_choice.h"
#include "device/device.h"
#include "distributed/communicator.h"

namespace anygpu::cli {

struct Replica {
  distributed::Communicator& communicator;
  std::shared_ptr<Device> device;
  bool handles_signals;  // true for one replica in each process
};

// Logs which devices are used, and then `more`. Does the work for each replica of this process.
void for_each_replica(const DeviceFlags& flags, const DevicePreference& preference,
                      const std::string& more, const std::function<void(const Replica&)>& work);

}  // namespace anygpu::cli
