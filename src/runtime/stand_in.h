#pragma once

#include "device/device.h"

namespace anygpu {

// A device that gets the same plans as `real`, but holds no memory and runs nothing. It serves to
// find out what a computation would need.
std::shared_ptr<Device> stand_in_for(std::shared_ptr<const Device> real);

}  // namespace anygpu
