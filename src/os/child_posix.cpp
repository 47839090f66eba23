#include "os/child_posix.h"

#ifndef _WIN32

#include <chrono>
#include <csignal>
#include <thread>

#include <sys/wait.h>

namespace anygpu::os {
namespace {

using std::chrono::milliseconds;

std::optional<int> status_of(pid_t child) {
  int status = 0;
  // A host program that ignores SIGCHLD leaves no status, which then counts as 0.
  return waitpid(child, &status, WNOHANG) == 0 ? std::nullopt : std::optional(status);
}

// A process that is stuck inside the kernel does not die, so the wait is bounded.
void kill_child(pid_t child, milliseconds longest_wait) {
  kill(child, SIGKILL);
  const auto deadline = std::chrono::steady_clock::now() + longest_wait;
  while (!status_of(child) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(milliseconds(2));
  }
}

}  // namespace

Child::Child(pid_t id) : id_(id), cleanup_([id] { kill_child(id, milliseconds(100)); }) {}

Child::~Child() {
  if (!status_) kill_child(id_, milliseconds(1000));
}

std::optional<int> Child::status() {
  if (!status_) status_ = status_of(id_);
  if (status_) cleanup_.reset();  // another process may get its id
  return status_;
}

}  // namespace anygpu::os

#endif
