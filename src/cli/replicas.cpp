#include "cli/replicas.h"

#include <algorithm>
#include <cstdlib>

#include "cli/console.h"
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
  work_together(distributed::make_local_team(names), [&](distributed::Communicator& team) {
    work({team, devices[team.index()], team.leads()});
  });
}

// The other threads may be waiting within MPI, so nothing is cleaned up.
[[noreturn]] void give_up(const std::string& reason) {
  print_error(reason);
  std::_Exit(EXIT_FAILURE);
}

// Testing a driver forks, so the device is opened before MPI starts its threads.
void as_rank(const mpi::Launch& launch, const DeviceChoice& choice, const std::string& more,
             const Work& work) {
  const std::shared_ptr<Device> device = open_device(choice.device);
  const auto with_the_others = [&](distributed::Communicator& team) {
    const std::vector<std::string> announcements = team.gather(choice.announcement);
    if (team.leads()) {
      for (int rank = 0; rank < team.size(); ++rank) {
        log(fmt::format("{}, as {}", announcements[rank], team.name_of(rank)));
      }
      log(more);
    }
    work({team, device, true});
  };
  mpi::work_together(launch, with_the_others, give_up);
}

}  // namespace

void for_each_replica(const DeviceFlags& flags, const DeviceWish& wish, const std::string& more,
                      const Work& work) {
  const std::optional<mpi::Launch> launch = mpi::launch();
  if (!launch) return on_threads(choose_devices(flags, wish), more, work);
  mpi::require_mpi(*launch);
  with_context(launch->name(), [&] {
    as_rank(*launch, choose_device_for_rank(flags, wish, launch->rank_on_machine), more, work);
  });
}

}  // namespace anygpu::cli
