// MPI's default error handler ends the job, so no status needs to be checked.
#include "distributed/mpi/ranks.h"

#include <algorithm>

#include <mpi.h>

#include "distributed/mpi/heartbeat.h"
#include "support/spin_wait.h"
#include "support/warning.h"

namespace anygpu::mpi {
namespace {

// MPI counts in ints, and a heartbeat must not queue behind a long transfer.
constexpr size_t kLargestMessage = size_t{16} << 20U;

template <typename Element, typename Send>
void in_messages(std::span<Element> rest, const Send& send) {
  while (!rest.empty()) {
    const size_t count = std::min(rest.size(), kLargestMessage / sizeof(Element));
    send(rest.data(), static_cast<int>(count));
    rest = rest.subspan(count);
  }
}

class MpiCommunicator final : public distributed::Communicator {
 public:
  explicit MpiCommunicator(const Launch& launch)
      : launch_(launch), names_(all_gather(launch.name())) {}

  int rank() const override { return launch_.rank; }
  int size() const override { return launch_.ranks; }
  std::string name_of(int rank) const override { return names_[rank]; }

  void all_reduce(std::span<float> values) override {
    await_all();
    in_messages(values, [](float* part, int count) {
      MPI_Allreduce(MPI_IN_PLACE, part, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    });
  }

  void broadcast(std::span<std::byte> bytes) override {
    await_all();
    in_messages(bytes, [](std::byte* part, int count) {
      MPI_Bcast(part, count, MPI_BYTE, 0, MPI_COMM_WORLD);
    });
  }

  std::vector<std::string> all_gather(const std::string& text) override {
    await_all();
    int longest = static_cast<int>(text.size());
    MPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    const int room = longest + 1;
    std::string own = text;
    own.resize(room);
    std::string all(static_cast<size_t>(room) * size(), '\0');
    MPI_Allgather(own.data(), room, MPI_CHAR, all.data(), room, MPI_CHAR, MPI_COMM_WORLD);
    std::vector<std::string> texts;
    for (size_t start = 0; start < all.size(); start += room) texts.emplace_back(&all[start]);
    return texts;
  }

  void abort() override { is_aborted_ = true; }

 private:
  // A barrier that sleeps. MPI's own would spin, on a core that the backward pass may need.
  void await_all() const {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    spin_wait([&] {
      if (is_aborted_) throw distributed::Aborted();
      int is_done = 0;
      MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
      return is_done != 0;
    });
  }

  Launch launch_;
  std::atomic<bool> is_aborted_ = false;
  std::vector<std::string> names_;
};

// Returns whether several threads may call MPI at once.
bool start_mpi(const Launch& launch) {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  if (threading < MPI_THREAD_SERIALIZED) {
    fail("this MPI does not work with threads; install one that does, such as Open MPI");
  }
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != launch.ranks) {
    fail(
        "{} ranks were started, but MPI sees {}. Use the mpirun of the MPI that anygpu was built "
        "with",
        launch.ranks, ranks);
  }
  return threading == MPI_THREAD_MULTIPLE;
}

}  // namespace

void require_mpi(const Launch& /*launch*/) {}

void run_ranks(const Launch& launch, const std::function<void(distributed::Communicator&)>& work,
               FatalHandler on_timeout) {
  const bool allows_heartbeat = start_mpi(launch);
  MpiCommunicator comm(launch);
  std::optional<Heartbeat> heartbeat;
  if (allows_heartbeat) {
    heartbeat.emplace(launch.rank, launch.ranks, [&](int silent, int seconds) {
      on_timeout(fmt::format(
          "{} has not answered for {} seconds. Check that machine and its network, and go on with "
          "--resume. ANYGPU_RANK_SECONDS sets the wait",
          comm.name_of(silent), seconds));
    });
  } else {
    warn("this MPI lacks MPI_THREAD_MULTIPLE, so a machine that freezes will go unnoticed");
  }
  work(comm);
  comm.barrier();
  if (heartbeat) heartbeat->say_goodbye();
  MPI_Finalize();
}

}  // namespace anygpu::mpi
