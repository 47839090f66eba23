#pragma once

#include <optional>
#include <string>

namespace anygpu::mpi {

// What a launcher such as mpirun has told this process. Reading it needs no MPI.
struct Launch {
  int rank = 0;
  int ranks = 1;
  int rank_on_machine = 0;

  std::string name() const;
};

// Nothing unless this process is one of several.
std::optional<Launch> launch();

}  // namespace anygpu::mpi
