// process.h on Linux, macOS and Android.
#ifndef _WIN32

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <pthread.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/child_posix.h"
#include "os/process.h"
#include "support/non_copyable.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif
#ifdef __APPLE__
#include <crt_externs.h>
#include <mach-o/dyld.h>

// A library cannot link to the variable itself.
#define environ (*_NSGetEnviron())
#endif

namespace anygpu::os {
namespace {

constexpr std::array kSignalNumbers = {SIGINT, SIGHUP, SIGTERM};  // in the order of Signal

std::array<std::atomic<bool>, kSignalNumbers.size()> arrived;

std::atomic<bool>& flag_of(Signal signal) {
  return arrived[static_cast<size_t>(signal)];
}

void note_signal(int number) {
  for (size_t i = 0; i < kSignalNumbers.size(); ++i) {
    if (kSignalNumbers[i] == number) arrived[i] = true;
  }
}

void set_handler(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

int number_of(Signal signal) {
  return kSignalNumbers[static_cast<size_t>(signal)];
}

// Blocks or unblocks the three signals for this thread, while it exists.
class SignalMask : NonCopyable {
 public:
  explicit SignalMask(int change) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : kSignalNumbers) sigaddset(&signals, number);
    pthread_sigmask(change, &signals, &before_);
  }
  ~SignalMask() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

class SpawnActions : NonCopyable {
 public:
  SpawnActions() { posix_spawn_file_actions_init(&actions_); }
  ~SpawnActions() { posix_spawn_file_actions_destroy(&actions_); }

  void print_into(const Pipe& pipe) {
    posix_spawn_file_actions_adddup2(&actions_, pipe.writer(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions_, pipe.writer(), STDERR_FILENO);
  }

  const posix_spawn_file_actions_t* get() const { return &actions_; }

 private:
  posix_spawn_file_actions_t actions_{};
};

}  // namespace

std::vector<std::string> program_arguments(int argc, char** argv) {
  return {argv + std::min(argc, 1), argv + argc};
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void call_after_fork(void (*callback)()) {
  pthread_atfork(nullptr, nullptr, callback);
}

int process_id() {
  return getpid();
}

std::filesystem::path own_program() {
#ifdef __APPLE__
  std::array<char, 4096> path{};
  auto room = static_cast<uint32_t>(path.size());
  return _NSGetExecutablePath(path.data(), &room) == 0 ? path.data() : "";
#else
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
#endif
}

std::optional<int> run_program(std::vector<std::string> arguments,
                               const std::function<bool()>& is_unwanted, std::string* printed) {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  const Pipe pipe;
  SpawnActions actions;
  if (printed != nullptr) actions.print_into(pipe);
  pid_t id = 0;
  if (posix_spawnp(&id, words[0], actions.get(), nullptr, words.data(), environ) != 0) {
    return std::nullopt;
  }
  Child child(id);
  while (!is_unwanted || !is_unwanted()) {
    pipe.await_bytes();
    const std::optional<int> status = child.status();
    if (printed != nullptr) *printed += pipe.receive();
    if (status) return status;
  }
  return EXIT_FAILURE;
}

std::string describe_status(int status) {
  return status < 0 ? strsignal(-status) : "exit status " + std::to_string(status);
}

void become_helper() {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#else
  std::thread([parent = getppid()] {
    while (parent != 1 && getppid() == parent) std::this_thread::sleep_for(std::chrono::seconds(1));
    std::_Exit(EXIT_FAILURE);
  }).detach();
#endif
}

bool standard_error_is_terminal() {
  return isatty(STDERR_FILENO) != 0;
}

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::tm local_time(std::time_t time) {
  std::tm parts{};
  localtime_r(&time, &parts);
  return parts;
}

void prepare_output() {
  set_handler(SIGPIPE, SIG_IGN);
  set_handler(SIGXFSZ, SIG_IGN);
}

void catch_signal(Signal signal) {
  set_handler(number_of(signal), note_signal);
}

bool take_signal(Signal signal) {
  return flag_of(signal).exchange(false);
}

bool is_ignored(Signal signal) {
  struct sigaction action {};
  sigaction(number_of(signal), nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

void end_by(Signal signal) {
  const SignalMask mask(SIG_UNBLOCK);
  set_handler(number_of(signal), SIG_DFL);
  static_cast<void>(std::raise(number_of(signal)));
  // A container's first process survives that. This is the status that shells show for a signal.
  std::_Exit(128 + number_of(signal));
}

void shield_from_signals(const std::function<void()>& action) {
  const SignalMask mask(SIG_BLOCK);
  action();
}

}  // namespace anygpu::os

#endif
