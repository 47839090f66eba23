// A child process on Linux, macOS and Android. Empty on Windows.
#pragma once

#ifndef _WIN32

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "os/cleanup.h"
#include "support/non_copyable.h"

namespace anygpu::os {

// Carries bytes from a child to its parent.
class Pipe : NonCopyable {
 public:
  Pipe();
  ~Pipe();

  int writer() const { return ends_[1]; }
  void send(std::string_view bytes) const;

  // Gives up after some milliseconds.
  void await_bytes() const;

  // Does not wait, and takes at most a pipe's capacity. So a child that prints forever times out.
  std::string receive() const;

 private:
  std::array<int, 2> ends_{};
};

[[noreturn]] void fail_to_start_child();

// Kills the process unless it has ended by then, and so does run_cleanups().
class Child : NonCopyable {
 public:
  explicit Child(pid_t id);
  ~Child();

  // Once the process has ended: its exit status, or minus the number of the signal that ended it.
  std::optional<int> status();

 private:
  pid_t id_;
  std::optional<int> status_;
  std::optional<Cleanup> cleanup_;
};

}  // namespace anygpu::os

#endif
