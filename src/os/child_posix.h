// A child process on Linux, macOS and Android. Empty on Windows.
#pragma once

#ifndef _WIN32

#include <optional>

#include <sys/types.h>

#include "os/cleanup.h"
#include "support/non_copyable.h"

namespace anygpu::os {

// Kills the process unless it has ended by then, and so does run_cleanups().
class Child : NonCopyable {
 public:
  explicit Child(pid_t id);
  ~Child();

  // As waitpid() gives it, once the process has ended.
  std::optional<int> status();

 private:
  pid_t id_;
  std::optional<int> status_;
  std::optional<Cleanup> cleanup_;
};

}  // namespace anygpu::os

#endif
