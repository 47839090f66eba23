// Lets a front end stop work that takes long, as Python does for Ctrl-C.
#pragma once

#include <functional>

#include "support/non_copyable.h"

namespace anygpu {

// `check` throws to stop the work. It is called on the thread that asked for the work.
void set_interruption_check(void (*check)());

// Adds a second check for this thread, for the lifetime of the object. Scopes must not nest.
class ScopedInterruptionCheck : NonCopyable {
 public:
  explicit ScopedInterruptionCheck(std::function<void()> check);
  ~ScopedInterruptionCheck();

 private:
  std::function<void()> check_;
};

bool is_interruptible();

// Devices call this between small pieces of work. It runs the checks at most 20 times a second.
void allow_interruption();

// Counts how often allow_interruption() has thrown on this thread, so that code which catches every
// exception can tell an interruption from a failure.
int interruption_count();

}  // namespace anygpu
