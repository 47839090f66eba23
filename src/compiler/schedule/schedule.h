// The steps from kernels to a plan, in the order in which compile() takes them.
#pragma once

#include <set>

#include "compiler/fusion/lowering.h"
#include "compiler/ir/plan.h"

namespace anygpu {

// Compiles a scan's step as a plan of its own, and returns a placeholder kernel for the whole loop.
// `results` are the op::Scan nodes of that loop. They and their inputs must have slots, and the
// loop adds its own slots to `plan`.
Kernel plan_loop(const Values& results, const SlotMap& slots, Plan& plan, const Target& target,
                 Precision precision);

// Orders the kernels so that kernel i follows all of after[i]. The order stays close to the given
// one, which keeps temporaries short-lived, but small kernels wait until they can share a stage.
std::vector<Stage> schedule(std::vector<Kernel> kernels, std::vector<std::set<int>> after);

// Rematerialization, which lowers the peak of memory. A large temporary that is live across the
// peak, such as an activation that the backward pass needs, is computed again afterwards. That
// happens only if it is cheap to compute, and its source is live anyway.
void recompute_cheap_temporaries(Plan& plan, size_t first_temporary);

// Rematerializes whatever it takes, products too, until the temporaries need at most `limit` bytes
// at once or nothing more can be freed.
void recompute_to_fit(Plan& plan, size_t first_temporary, int64_t limit);

// Buffer assignment: gives each slot from `first_temporary` on an offset in one of the plan's
// slabs. Liveness analysis lets two slots share memory if they are never live in the same stage.
void place_temporaries(Plan& plan, size_t first_temporary, int64_t max_buffer_bytes);

// Replaces each placeholder from plan_loop() by the kernels of its loop.
void expand_loops(Plan& plan);

}  // namespace anygpu
