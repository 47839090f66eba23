// The parts of a plan that a GPU's back end leaves to the host.
#pragma once

#include "codegen/launches.h"
#include "graph/call.h"

namespace anygpu::codegen {

// Where a call's parameters lie at the loops' current steps. `memory_of` takes a buffer's number.
std::vector<Region> regions_of(const Launch& call, const LoopSchedule& loops,
                               const std::function<void*(int)>& memory_of);

// Runs a callee's `on_host` on copies of the regions.
void run_on_host(const Callee& callee, std::span<const Region> regions,
                 const std::function<void(const Region&, std::span<std::byte>)>& read,
                 const std::function<void(const Region&, std::span<const std::byte>)>& write);

// Times work that `run` does a number of times and waits for. Short work is repeated, so that the
// wait hardly counts.
double seconds_per_run(const std::function<void(int repeats)>& run);

}  // namespace anygpu::codegen
