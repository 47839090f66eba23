#include "cli/commands/replicas.h"

#include <algorithm>
#include <cstdlib>

#include "cli/output/console.h"
#include "device/choice.h"
#include "distributed/mpi/ranks.h"
#include "distributed/threads.h"
#include "runtime/devices.h"

namespace anygpu::cli {
namespace {

using Work = std::function<void(const Replica&)>;

// Copies of the cpu device divide its cores.
std::vector<std::shared_ptr<Device>> open_all(const std::vector<DeviceChoice>& choices) {
  const auto is_cpu = [](const DeviceChoice& choice) { return choice.device.id == kBuiltInDevice; };
  const auto copies = static_cast<int>(std::ranges::count_if(choices, is_cpu));
  std::vector<std::shared_ptr<Device>> devices;
  for (const DeviceChoice& choice : choices) {
    DeviceInfo device = choice.device;
    if (is_cpu(choice)) device.compute_units = std::max(device.compute_units / copies, 1);
    devices.push_back(open_device(device));
  }
  return devices;
}

void on_threads(const std::vector<DeviceChoice>& choices, const std::string& more,
                const Work& work) {
  std::vector<std::string> names;
  for (const auto& [device, announcement] : choices) {
    log(announcement);
    names.push_back(fmt::format("replica {} on {} {}", names.size(), device.id, device.name));
  }
  log(more);
  const auto devices = open_all(choices);
  run_ranks(distributed::make_thread_communicators(names),
            [&](distributed::Communicator& communicator) {
              work({communicator, devices[communicator.rank()], communicator.is_root()});
            });
}

// The other threads may be waiting within MPI, so nothing is cleaned up.
[[noreturn]] void exit_with_error(const std::string& reason) {
  print_error(reason);
  std::_Exit(EXIT_FAILURE);
}

// Probing a driver forks, so the device is opened before MPI starts its threads.
void as_rank(const mpi::Launch& launch, const DeviceChoice& choice, const std::string& more,
             const Work& work) {
  const std::shared_ptr<Device> device = open_device(choice.device);
  const auto with_the_others = [&](distributed::Communicator& communicator) {
    const std::vector<std::string> announcements = communicator.all_gather(choice.announcement);
    if (communicator.is_root()) {
      for (int rank = 0; rank < communicator.size(); ++rank) {
        log(fmt::format("{}, as {}", announcements[rank], communicator.name_of(rank)));
      }
      log(more);
    }
    work({communicator, device, true});
  };
  mpi::run_ranks(launch, with_the_others, exit_with_error);
}

}  // namespace

void for_each_replica(const DeviceFlags& flags, const DevicePreference& preference,
                      const std::string& more, const Work& work) {
  const std::optional<mpi::Launch> launch = mpi::launch();
  if (!launch) return on_threads(choose_devices(flags, preference), more, work);
  mpi::require_mpi(*launch);
  with_context(launch->name(), [&] {
    as_rank(*launch, choose_device_for_rank(flags, preference, launch->rank_on_machine), more,
            work);
  });
}

}  // namespace anygpu::cli
