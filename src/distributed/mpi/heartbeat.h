#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace anygpu::mpi {

// A machine that freezes or loses its cable closes no connection, and MPI would wait for ever. So
// each rank tells the next one every second that it is there.
class Heartbeat {
 public:
  using Alarm = std::function<void(int silent_rank, int seconds)>;

  Heartbeat(int rank, int ranks, Alarm alarm);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  // When all ranks are done: leaves no message unread.
  void say_goodbye();

 private:
  void beat() const;
  void stop();

  int previous_;
  int next_;
  int patience_seconds_;
  Alarm alarm_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;  // last, so that it starts when the rest is ready
};

}  // namespace anygpu::mpi
