#pragma once

#include "compiler/ir/plan.h"

namespace anygpu {

// Lowers the peak of memory. A large temporary that waits through the peak, as an activation waits
// for the backward pass, is computed a second time if that is cheap and its source waits anyway.
void recompute_cheap_temporaries(Plan& plan, size_t first_temporary);

}  // namespace anygpu
