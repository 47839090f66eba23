#include "os/child_posix.h"

#ifndef _WIN32

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/error.h"

namespace anygpu::os {
namespace {

using std::chrono::milliseconds;

std::optional<int> status_of(pid_t child) {
  int status = 0;
  // A host program that ignores SIGCHLD leaves no status, which then counts as 0.
  if (waitpid(child, &status, WNOHANG) == 0) return std::nullopt;
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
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

Pipe::Pipe() {
  if (pipe(ends_.data()) != 0) fail_to_start_child();
  for (const int end : ends_) fcntl(end, F_SETFD, FD_CLOEXEC);
  fcntl(ends_[0], F_SETFL, O_NONBLOCK);
}

Pipe::~Pipe() {
  for (const int end : ends_) close(end);
}

void Pipe::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(writer(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return;
    if (count > 0) bytes.remove_prefix(count);
  }
}

void Pipe::await_bytes() const {
  constexpr int kMilliseconds = 5;
  pollfd wanted = {ends_[0], POLLIN, 0};
  poll(&wanted, 1, kMilliseconds);
}

std::string Pipe::receive() const {
  std::string bytes(size_t{1} << 16U, '\0');
  bytes.resize(std::max<ssize_t>(read(ends_[0], bytes.data(), bytes.size()), 0));
  return bytes;
}

void fail_to_start_child() {
  fail("cannot start a child process: {}", std::generic_category().message(errno));
}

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
