#include "os/isolation.h"

#include <exception>

#include "support/interruption.h"

#if !defined(_WIN32) && !defined(__APPLE__)
#define ANYGPU_CAN_FORK
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/child_posix.h"
#include "os/process.h"
#include "support/error.h"
#include "support/non_copyable.h"
#include "support/text.h"
#endif

namespace anygpu::os {

Outcome run_here(const Task& task) {
  const int interruptions = interruption_count();
  try {
    return {Ending::returned, task()};
  } catch (const std::exception& error) {
    if (interruption_count() != interruptions)
      throw;  // An interruption is not a failure of the task.
    return {Ending::threw, error.what()};
  }
}

#if defined(__APPLE__)

Outcome run_isolated(const Task& task, std::chrono::seconds /*limit*/) {
  return run_here(task);
}

#elif defined(ANYGPU_CAN_FORK)

namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{2};

[[noreturn]] void fail_to_start() {
  fail("cannot start a child process: {}", std::generic_category().message(errno));
}

class Pipe : NonCopyable {
 public:
  Pipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) fail_to_start();
    fcntl(reader(), F_SETFL, O_NONBLOCK);
  }
  ~Pipe() {
    for (const int end : ends_) close(end);
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  const std::string& received() const { return received_; }

  void send(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = write(writer(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return;
      if (count > 0) bytes.remove_prefix(count);
    }
  }

  // Reads at most a pipe's capacity, so that a child that prints forever still times out.
  void receive() {
    std::array<char, 65536> block{};
    const ssize_t count = read(reader(), block.data(), block.size());
    if (count > 0) received_.append(block.data(), count);
  }

  void keep_last(size_t bytes) {
    if (received_.size() > bytes) received_.erase(0, received_.size() - bytes);
  }

 private:
  std::array<int, 2> ends_{};
  std::string received_;
};

// The child sends the outcome's text, followed by its Ending as one byte.
[[noreturn]] void run_child(const Task& task, std::chrono::seconds limit, const Pipe& answer,
                            const Pipe& printed) noexcept {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  set_interruption_check(nullptr);  // the parent asks, and kills this process
  end_with_parent();
  // Ends a hanging child whose parent was killed before that.
  static_cast<void>(std::signal(SIGALRM, SIG_DFL));
  alarm(static_cast<unsigned>(limit.count()) + 2);
  dup2(printed.writer(), STDOUT_FILENO);
  dup2(printed.writer(), STDERR_FILENO);
  const Outcome outcome = run_here(task);
  answer.send(outcome.text + static_cast<char>(outcome.ending));
  _exit(0);
}

Outcome outcome_of(int status, std::string answer, const std::string& printed) {
  if (status == 0 && !answer.empty() && answer.back() <= static_cast<char>(Ending::threw)) {
    const auto ending = static_cast<Ending>(answer.back());
    answer.pop_back();
    return {ending, answer};
  }
  std::string cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                          : fmt::format("exit status {}", WEXITSTATUS(status));
  if (const auto lines = split(printed, '\n'); !lines.empty()) cause += ": " + lines.back();
  return {Ending::crashed, fmt::format("crashed ({})", cause)};
}

}  // namespace

Outcome run_isolated(const Task& task, std::chrono::seconds limit) {
  Pipe answer;
  Pipe printed;
  // Otherwise a child that calls exit() would write our buffered output a second time.
  static_cast<void>(std::fflush(nullptr));
  const pid_t id = fork();
  if (id < 0) fail_to_start();
  if (id == 0) run_child(task, limit, answer, printed);
  Child child(id);

  for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
    std::array<pollfd, 2> pipes = {{{answer.reader(), POLLIN, 0}, {printed.reader(), POLLIN, 0}}};
    poll(pipes.data(), pipes.size(), kPollInterval.count());
    allow_interruption();
    const std::optional<int> status = child.status();
    answer.receive();
    printed.receive();
    printed.keep_last(400);
    if (status) return outcome_of(*status, answer.received(), printed.received());
  }
  return {Ending::timed_out, fmt::format("did not answer within {} s", limit.count())};
}

#endif

}  // namespace anygpu::os
