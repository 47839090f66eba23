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

int timeout_seconds() {
  const std::string text = os::environment("ANYGPU_RANK_SECONDS").value_or("10");
  const int seconds = parse_count(text).value_or(0);
  if (seconds < 2) {
    throw UsageError(fmt::format("ANYGPU_RANK_SECONDS takes a number from 2 up, not \"{}\"", text));
  }
  return seconds;
}

void send_tag(int rank, int tag) {
  MPI_Send(nullptr, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD);
}

int receive_tag(int rank, int tag) {
  MPI_Status status;
  MPI_Recv(nullptr, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &status);
  return status.MPI_TAG;
}

bool receive_beat(int rank) {
  int is_there = 0;
  MPI_Iprobe(rank, kBeat, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
  if (is_there != 0) receive_tag(rank, kBeat);
  return is_there != 0;
}

}  // namespace

Heartbeat::Heartbeat(int rank, int ranks, Alarm alarm)
    : previous_((rank + ranks - 1) % ranks),
      next_((rank + 1) % ranks),
      timeout_seconds_(timeout_seconds()),
      alarm_(std::move(alarm)),
      thread_([this] { beat(); }) {}

Heartbeat::~Heartbeat() {
  stop();
}

void Heartbeat::say_goodbye() {
  stop();
  send_tag(next_, kGoodbye);
  while (receive_tag(previous_, MPI_ANY_TAG) != kGoodbye) {
  }
}

// It counts ticks and not wall-clock time, so that suspending the whole job causes no timeout.
void Heartbeat::beat() const {
  int64_t silent_ticks = 0;
  for (int64_t tick = 0; !is_stopping_; ++tick) {
    if (tick % kTicksPerSecond == 0) send_tag(next_, kBeat);
    silent_ticks = receive_beat(previous_) ? 0 : silent_ticks + 1;
    if (silent_ticks / kTicksPerSecond >= timeout_seconds_) alarm_(previous_, timeout_seconds_);
    std::this_thread::sleep_for(std::chrono::milliseconds(1000 / kTicksPerSecond));
  }
}

void Heartbeat::stop() {
  is_stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

}  // namespace anygpu::mpi
