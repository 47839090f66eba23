#pragma once

#include "anygpu/transforms.h"

namespace ag {

// Calls `function` on one slice of each batch, and stacks its results along a new first axis. The
// slices are computed at once where every primitive allows that, and else one after the other.
Arrays for_each_row(const Function& function, const Arrays& batches);

}  // namespace ag
