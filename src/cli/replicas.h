// From flags, or from a launcher's ranks, to the devices that train together.
#pragma once

#include <functional>
#include <memory>

#include "cli/device_choice.h"
#include "device/device.h"
#include "distributed/communicator.h"

namespace anygpu::cli {

struct Replica {
  distributed::Communicator& team;
  std::shared_ptr<Device> device;
  bool hears_signals;  // one in each process does
};

// Logs which devices are used, and then `more`. Does the work for each replica of this process.
void for_each_replica(const DeviceFlags& flags, const DeviceWish& wish, const std::string& more,
                      const std::function<void(const Replica&)>& work);

}  // namespace anygpu::cli
