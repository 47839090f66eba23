// A team of processes.
#pragma once

#include <functional>

#include "distributed/communicator.h"
#include "distributed/mpi/launch.h"

namespace anygpu::mpi {

// Is called on any thread, with the reason, and ends the process.
using LastWords = void (*)(const std::string& reason);

// Fails in a build without MPI.
void require_mpi(const Launch& launch);

// Joins the other ranks for `work`. A process can do that once. If the work fails, the process must
// end with a failure, and the launcher then ends the others.
void work_together(const Launch& launch,
                   const std::function<void(distributed::Communicator&)>& work,
                   LastWords when_a_rank_is_silent);

}  // namespace anygpu::mpi
