#pragma once

#include "compiler/ir/plan.h"

namespace anygpu {

// Gives the slots from `first_temporary` on a place in the plan's slabs. Two that are never live in
// the same stage may overlap.
void place_temporaries(Plan& plan, size_t first_temporary, int64_t max_buffer_bytes);

}  // namespace anygpu
