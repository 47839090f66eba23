#include "distributed/mpi/launch.h"

#include <array>

#include <fmt/core.h>

#include "os/machine.h"
#include "os/process.h"
#include "support/text.h"

namespace anygpu::mpi {
namespace {

struct Variables {
  const char* rank;
  const char* ranks;
  const char* rank_on_machine;
};

// Open MPI; MPICH, Intel's and their like; Slurm with PMIx.
constexpr std::array<Variables, 3> kLaunchers = {{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
}};

std::optional<int> number_in(const char* variable) {
  return parse_count(os::environment(variable).value_or(""));
}

}  // namespace

std::string Launch::name() const {
  return fmt::format("rank {} on {}", rank, os::host_name());
}

std::optional<Launch> launch() {
  for (const Variables& variables : kLaunchers) {
    const std::optional<int> rank = number_in(variables.rank);
    const int ranks = number_in(variables.ranks).value_or(1);
    if (!rank || ranks < 2) continue;
    const int under_slurm = number_in(kLaunchers.back().rank_on_machine).value_or(0);
    return Launch{*rank, ranks, number_in(variables.rank_on_machine).value_or(under_slurm)};
  }
  return std::nullopt;
}

}  // namespace anygpu::mpi
