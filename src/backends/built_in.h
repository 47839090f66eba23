#pragma once

#include "device/registry.h"

namespace anygpu {

// The back ends of this build.
const Registry& built_in_backends();

}  // namespace anygpu
