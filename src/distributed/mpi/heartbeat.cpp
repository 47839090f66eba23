#include "distributed/mpi/heartbeat.h"

#include <mpi.h>

#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::mpi {
namespace {

constexpr int kBeat = 1;
constexpr int kGoodbye = 2;
constexpr int kTicksPerSecond = 10;

int patience_seconds() {
  const std::string text = os::environment("ANYGPU_RANK_SECONDS").value_or("10");
  const int seconds = parse_count(text).value_or(0);
  if (seconds < 2) {
    throw UsageError(fmt::format("ANYGPU_RANK_SECONDS takes a number from 2 up, not \"{}\"", text));
  }
  return seconds;
}

void tell(int rank, int tag) {
  MPI_Send(nullptr, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD);
}

int hear(int rank, int tag) {
  MPI_Status status;
  MPI_Recv(nullptr, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &status);
  return status.MPI_TAG;
}

bool has_beaten(int rank) {
  int is_there = 0;
  MPI_Iprobe(rank, kBeat, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
  if (is_there != 0) hear(rank, kBeat);
  return is_there != 0;
}

}  // namespace

Heartbeat::Heartbeat(int rank, int ranks, Alarm alarm)
    : previous_((rank + ranks - 1) % ranks),
      next_((rank + 1) % ranks),
      patience_seconds_(patience_seconds()),
      alarm_(std::move(alarm)),
      thread_([this] { beat(); }) {}

Heartbeat::~Heartbeat() {
  stop();
}

void Heartbeat::say_goodbye() {
  stop();
  tell(next_, kGoodbye);
  while (hear(previous_, MPI_ANY_TAG) != kGoodbye) {
  }
}

// It counts its own ticks and not the clock's, so that a job may be suspended as a whole.
void Heartbeat::beat() const {
  int64_t silent_ticks = 0;
  for (int64_t tick = 0; !is_stopping_; ++tick) {
    if (tick % kTicksPerSecond == 0) tell(next_, kBeat);
    silent_ticks = has_beaten(previous_) ? 0 : silent_ticks + 1;
    if (silent_ticks / kTicksPerSecond >= patience_seconds_) alarm_(previous_, patience_seconds_);
    std::this_thread::sleep_for(std::chrono::milliseconds(1000 / kTicksPerSecond));
  }
}

void Heartbeat::stop() {
  is_stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

}  // namespace anygpu::mpi
