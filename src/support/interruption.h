// Lets a front end stop work that takes long, as Python does for Ctrl-C.
#pragma once

#include <functional>

namespace anygpu {

// `check` throws to stop the work. It is called on the thread that asked for the work.
void set_interruption_check(void (*check)());

// Another such check, for this thread alone and while this exists. They do not nest.
class ScopedInterruptionCheck {
 public:
  explicit ScopedInterruptionCheck(std::function<void()> check);
  ScopedInterruptionCheck(const ScopedInterruptionCheck&) = delete;
  ScopedInterruptionCheck& operator=(const ScopedInterruptionCheck&) = delete;
  ~ScopedInterruptionCheck();

 private:
  std::function<void()> check_;
};

bool is_interruptible();

// Devices call this between small pieces of work. It asks the front end some 20 times a second.
void allow_interruption();

// How often allow_interruption() has thrown on this thread. Code that catches every exception
// tells an interruption from a failure by it.
int interruption_count();

}  // namespace anygpu
