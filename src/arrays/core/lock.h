// How threads share arrays with each other, and with an interpreter such as Python.
#pragma once

#include <memory>
#include <mutex>

#include "support/non_copyable.h"

namespace ag {

struct Interpreter {
  // These release the interpreter's own lock and take it again.
  void* (*pause)();
  void (*resume)(void* state);
  void (*run_signal_handlers)();  // throws to interrupt the work
};
void set_interpreter(Interpreter interpreter);

// Holds the mutex that guards the arrays of one device, or none for null. A thread never holds two,
// so they cannot deadlock: an inner Lock releases the outer one's mutex until it ends. Fails in a
// child that was forked after a device was opened.
class Lock : anygpu::NonCopyable {
 public:
  explicit Lock(std::mutex* mutex);
  ~Lock();

 private:
  std::mutex* outer_;
};

// Lets the interpreter's other threads run. These may nest.
class Pause : anygpu::NonCopyable {
 public:
  Pause();
  ~Pause();

 private:
  void* state_ = nullptr;
};

// For a wait or a compile, during which this thread holds up no other and touches no array.
class Unlocked {
 public:
  Unlocked();

 private:
  Lock released_{nullptr};
  Pause pause_;
};

// Takes a mutex that another thread may hold for long. It waits unlocked, and can be interrupted.
std::unique_lock<std::recursive_timed_mutex> wait_for(std::recursive_timed_mutex& mutex);

// While one lives, signals do not interrupt this thread's work.
class Uninterruptible : anygpu::NonCopyable {
 public:
  Uninterruptible();
  ~Uninterruptible();
};

// For the end of the process: waits for the other threads' work, and lets them start no more.
void stop_other_threads();

// The threads of drivers and devices do not survive a fork.
void forbid_forked_children();
bool is_forked_child();

// For what holds a device's objects, which a forked child must not destroy.
template <typename Held, typename... Arguments>
std::shared_ptr<Held> make_fork_safe(Arguments&&... arguments) {
  return {new Held(std::forward<Arguments>(arguments)...), [](Held* held) {
            if (!is_forked_child()) delete held;
          }};
}

}  // namespace ag
