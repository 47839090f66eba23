// Cleanup actions for when the process exits at once, without unwinding its threads.
#pragma once

#include <functional>
#include <list>

#include "support/non_copyable.h"

namespace anygpu::os {

// While it exists, run_cleanups() calls `action`, on another thread. Its destructor does not.
class Cleanup : NonCopyable {
 public:
  explicit Cleanup(std::function<void()> action);
  ~Cleanup();

 private:
  std::list<std::function<void()>>::iterator entry_;
};

// Runs the actions, newest first. The process must then exit. From now on, any thread that creates
// or destroys a Cleanup blocks forever, so that it cannot report a killed child or a removed file
// as a failure.
void run_cleanups();

}  // namespace anygpu::os
