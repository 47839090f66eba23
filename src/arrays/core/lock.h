// One lock guards all arrays and their devices.
#pragma once

#include <memory>
#include <mutex>

namespace ag {

// How an interpreter lets its other threads run while this one waits. It must never wait for our
// lock while it holds its own, and then the two cannot deadlock.
struct Interpreter {
  void* (*pause)();
  void (*resume)(void* state);
};
void set_interpreter(Interpreter interpreter);

// For a stretch that may take long. These may nest.
class Pause {
 public:
  Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  void* state_ = nullptr;
};

// A thread may hold several. Fails in a child that was forked after a device was opened.
class Lock {
 public:
  Lock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

// The threads of drivers and devices do not survive a fork.
void forbid_forked_children();
bool is_forked_child();

// For what holds a device's objects: it ends under the lock, and never in a forked child.
template <typename Held, typename... Arguments>
std::shared_ptr<Held> guarded(Arguments&&... arguments) {
  const auto end = [](Held* held) {
    if (is_forked_child()) return;
    const Lock lock;
    delete held;
  };
  return {new Held(std::forward<Arguments>(arguments)...), end};
}

// Waits for every device that has been opened.
void finish_all_work();

}  // namespace ag
