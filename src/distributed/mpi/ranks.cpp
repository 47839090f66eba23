// MPI's own handler of errors ends the job, so no status is looked at.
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

class Rank final : public distributed::Communicator {
 public:
  explicit Rank(const Launch& launch) : launch_(launch), names_(gather(launch.name())) {}

  int index() const override { return launch_.rank; }
  int size() const override { return launch_.ranks; }
  std::string name_of(int member) const override { return names_[member]; }

  void sum(std::span<float> values) override {
    await_all();
    in_messages(values, [](float* part, int count) {
      MPI_Allreduce(MPI_IN_PLACE, part, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    });
  }

  void copy_from_leader(std::span<std::byte> bytes) override {
    await_all();
    in_messages(bytes, [](std::byte* part, int count) {
      MPI_Bcast(part, count, MPI_BYTE, 0, MPI_COMM_WORLD);
    });
  }

  std::vector<std::string> gather(const std::string& text) override {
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

  void abandon() override { is_abandoned_ = true; }

 private:
  // MPI's own waiting spins, on a core that the backward pass may need.
  void await_all() const {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    spin_wait([&] {
      if (is_abandoned_) throw distributed::Abandoned();
      int is_done = 0;
      MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
      return is_done != 0;
    });
  }

  Launch launch_;
  std::atomic<bool> is_abandoned_ = false;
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

void work_together(const Launch& launch,
                   const std::function<void(distributed::Communicator&)>& work,
                   LastWords when_a_rank_is_silent) {
  const bool allows_heartbeat = start_mpi(launch);
  Rank rank(launch);
  std::optional<Heartbeat> heartbeat;
  if (allows_heartbeat) {
    heartbeat.emplace(launch.rank, launch.ranks, [&](int silent, int seconds) {
      when_a_rank_is_silent(fmt::format(
          "{} has not answered for {} seconds. Check that machine and its network, and go on with "
          "--resume. ANYGPU_RANK_SECONDS sets the wait",
          rank.name_of(silent), seconds));
    });
  } else {
    warn("this MPI lacks MPI_THREAD_MULTIPLE, so a machine that freezes will go unnoticed");
  }
  work(rank);
  rank.meet();
  if (heartbeat) heartbeat->say_goodbye();
  MPI_Finalize();
}

}  // namespace anygpu::mpi
