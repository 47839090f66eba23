// A child process on Linux, macOS and Android. Empty on Windows.
#pragma once

#ifndef _WIN32

#include <optional>

#include <sys/types.h>

#include "os/cleanup.h"

namespace anygpu::os {

// Kills the process unless it has ended by then, and so does run_cleanups().
class Child {
 public:
  explicit Child(pid_t id);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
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
