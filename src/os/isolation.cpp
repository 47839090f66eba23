#include "os/isolation.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#if !defined(_WIN32) && !defined(__APPLE__)
#define ANYGPU_CAN_FORK
#include <unistd.h>
#endif

#include "os/child_posix.h"
#include "os/process.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/text.h"

namespace anygpu::os {
namespace {

using Clock = std::chrono::steady_clock;

// A child's answer is this mark, its Ending as a digit, its text, and the mark again. Drivers print
// into the same pipe.
constexpr std::string_view kMark = "\001anygpu\002";
constexpr size_t kMostPrinted = size_t{16} << 20U;

std::string answer_of(const Task& task) {
  const Outcome outcome = run_here(task);
  return fmt::format("{0}{1}{2}{0}", kMark, static_cast<int>(outcome.ending), outcome.text);
}

Outcome outcome_of(int status, std::string_view printed) {
  const size_t first = printed.find(kMark);
  if (const size_t last = printed.rfind(kMark); status == 0 && first != last) {
    const std::string_view answer = printed.substr(0, last).substr(first + kMark.size());
    return {answer.starts_with('0') ? Ending::returned : Ending::threw,
            std::string(answer.substr(1))};
  }
  constexpr size_t kLongestLine = 400;
  std::string cause = describe_status(status);
  if (const auto lines = split(printed, '\n'); !lines.empty()) {
    cause += ": " + lines.back().substr(0, kLongestLine);
  }
  return {Ending::crashed, fmt::format("crashed ({})", cause)};
}

// What the parent knows while it waits for a child.
class Watch {
 public:
  explicit Watch(std::chrono::seconds limit) : limit_(limit) {}

  std::string& printed() { return printed_; }

  bool gives_up() {
    allow_interruption();
    if (printed_.size() > kMostPrinted) printed_.erase(0, kMostPrinted / 2);
    is_late_ = Clock::now() > start_ + limit_;
    return is_late_;
  }

  Outcome outcome(int status) const {
    if (!is_late_) return outcome_of(status, printed_);
    return {Ending::timed_out, fmt::format("did not answer within {} s", limit_.count())};
  }

 private:
  std::chrono::seconds limit_;
  Clock::time_point start_ = Clock::now();
  std::string printed_;
  bool is_late_ = false;
};

#ifdef ANYGPU_CAN_FORK
[[noreturn]] void run_child(const Task& task, std::chrono::seconds limit,
                            const Pipe& pipe) noexcept {
  set_interruption_check(nullptr);  // the parent asks, and kills this process
  become_helper();
  // Ends a hanging child whose parent was killed before that.
  static_cast<void>(std::signal(SIGALRM, SIG_DFL));
  alarm(static_cast<unsigned>(limit.count()) + 2);
  dup2(pipe.writer(), STDOUT_FILENO);
  dup2(pipe.writer(), STDERR_FILENO);
  pipe.send(answer_of(task));
  _exit(0);
}
#endif

}  // namespace

std::optional<Outcome> run_forked([[maybe_unused]] const Task& task,
                                  [[maybe_unused]] std::chrono::seconds limit) {
#ifdef ANYGPU_CAN_FORK
  const Pipe pipe;
  // Otherwise a child that calls exit() would write our buffered output a second time.
  static_cast<void>(std::fflush(nullptr));
  const pid_t id = fork();
  if (id < 0) fail_to_start_child();
  if (id == 0) run_child(task, limit, pipe);
  Child child(id);
  Watch watch(limit);
  std::optional<int> status;
  while (!status && !watch.gives_up()) {
    pipe.await_bytes();
    status = child.status();
    watch.printed() += pipe.receive();
  }
  return watch.outcome(status.value_or(EXIT_FAILURE));
#else
  return std::nullopt;
#endif
}

std::optional<Outcome> run_spawned(const std::vector<std::string>& arguments,
                                   std::chrono::seconds limit) {
  Watch watch(limit);
  const auto status = run_program(
      arguments, [&] { return watch.gives_up(); }, &watch.printed());
  return status ? std::optional(watch.outcome(*status)) : std::nullopt;
}

void answer_parent(const Task& task) {
  become_helper();
  const std::string answer = answer_of(task);
  const bool is_sent = std::fwrite(answer.data(), 1, answer.size(), stdout) == answer.size();
  std::_Exit(is_sent && std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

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

}  // namespace anygpu::os
