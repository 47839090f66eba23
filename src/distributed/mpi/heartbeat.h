#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "support/non_copyable.h"

namespace anygpu::mpi {

// A machine that freezes or loses its network closes no connection, so MPI would wait for ever. To
// detect that, each rank sends a heartbeat to the next one every second.
class Heartbeat : NonCopyable {
 public:
  using Alarm = std::function<void(int silent_rank, int seconds)>;

  Heartbeat(int rank, int ranks, Alarm alarm);
  ~Heartbeat();

  // Call this when all ranks are done. It drains the remaining messages.
  void say_goodbye();

 private:
  void beat() const;
  void stop();

  int previous_;
  int next_;
  int timeout_seconds_;
  Alarm alarm_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;  // last, so that it starts when the rest is ready
};

}  // namespace anygpu::mpi
