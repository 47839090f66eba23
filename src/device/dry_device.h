#pragma once

#include <functional>

#include "device/device.h"

namespace anygpu {

using PlanObserver = std::function<void(const Plan&, const std::vector<Address>&)>;

// Stands in for a device, to learn which plans it would be given. It stores and runs nothing.
// `target` must outlive it.
std::shared_ptr<Device> open_dry_device(DeviceInfo info, const Target& target,
                                        PlanObserver observer);

}  // namespace anygpu
