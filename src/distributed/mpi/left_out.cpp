// The stubs for a build without MPI.
#include "distributed/mpi/ranks.h"

namespace anygpu::mpi {

void require_mpi(const Launch& launch) {
  fail(
      "this anygpu was built without MPI, so its {} ranks would each train alone and overwrite "
      "each "
      "other's snapshots. Install libopenmpi-dev or your system's equivalent, and build again with "
      "-DANYGPU_MPI=ON. One machine needs no MPI: use -gpu all",
      launch.ranks);
}

void run_ranks(const Launch& launch,
               const std::function<void(distributed::Communicator&)>& /*work*/,
               FatalHandler /*on_timeout*/) {
  require_mpi(launch);
}

}  // namespace anygpu::mpi
