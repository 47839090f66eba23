// What must be undone if the process ends at once, without unwinding its threads.
#pragma once

#include <functional>
#include <list>

namespace anygpu::os {

// While it exists, run_cleanups() calls `action`, on another thread. Its destructor does not.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> action);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  std::list<std::function<void()>>::iterator entry_;
};

// The newest first. The process must end next: from now on, a thread that makes or destroys a
// Cleanup waits for ever, so that it cannot take a killed child or a removed file for a failure.
void run_cleanups();

}  // namespace anygpu::os
