// A communicator whose ranks are MPI processes.
#pragma once

#include <functional>

#include "distributed/communicator.h"
#include "distributed/mpi/launch.h"

namespace anygpu::mpi {

// Reports the reason and ends the process. It may be called on any thread.
using FatalHandler = void (*)(const std::string& reason);

// Fails in a build without MPI.
void require_mpi(const Launch& launch);

// Initialises MPI, and runs `work` as one rank. A process can do that only once. If the work
// throws, the process must exit with a failure, and the launcher then ends the other ranks.
void run_ranks(const Launch& launch, const std::function<void(distributed::Communicator&)>& work,
               FatalHandler on_timeout);

}  // namespace anygpu::mpi
