#include "arrays/core/lock.h"

#include <atomic>
#include <thread>
#include <utility>

#include "os/process.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/spin_wait.h"

namespace ag {
namespace {

constexpr std::chrono::milliseconds kPollInterval(20);

Interpreter host = {};
bool was_forked = false;
std::atomic<int> paused_threads = 0;
std::atomic<bool> is_process_ending = false;

thread_local std::mutex* held_mutex = nullptr;
thread_local bool is_paused = false;
thread_local bool is_uninterruptible = false;
thread_local bool is_in_signal_handler = false;
thread_local bool is_ending_process = false;

// No thread waits for the interpreter's lock while it holds one of these, or the other way round.
void switch_to(std::mutex* mutex) {
  if (mutex == held_mutex) return;
  if (held_mutex != nullptr) std::exchange(held_mutex, nullptr)->unlock();
  while (mutex != nullptr && !mutex->try_lock()) {
    const Pause pause;
    const std::lock_guard wait(*mutex);
  }
  held_mutex = mutex;
}

void check_signals() {
  if (is_uninterruptible || is_in_signal_handler || is_process_ending) return;
  is_in_signal_handler = true;
  try {
    host.run_signal_handlers();
  } catch (...) {
    is_in_signal_handler = false;
    throw;
  }
  is_in_signal_handler = false;
}

void refuse_signal_handler() {
  if (!is_in_signal_handler) return;
  anygpu::fail("a signal handler cannot compute arrays while it interrupts others");
}

}  // namespace

void set_interpreter(Interpreter interpreter) {
  host = interpreter;
  anygpu::set_interruption_check(check_signals);
}

Lock::Lock(std::mutex* mutex) : outer_(held_mutex) {
  if (was_forked) {
    anygpu::fail(
        "this process was forked from one that had used a device, and cannot use arrays. Start it "
        "anew instead: in Python, with multiprocessing.get_context(\"spawn\")");
  }
  switch_to(mutex);
}

Lock::~Lock() {
  switch_to(outer_);
}

Pause::Pause() {
  if (host.pause == nullptr || is_paused) return;
  const bool must_stop = is_process_ending && !is_ending_process;
  if (!must_stop) ++paused_threads;
  is_paused = true;
  state_ = host.pause();
  if (!must_stop) return;
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

Pause::~Pause() {
  if (state_ == nullptr) return;
  host.resume(state_);
  is_paused = false;
  --paused_threads;
}

Unlocked::Unlocked() {
  refuse_signal_handler();
}

std::unique_lock<std::recursive_timed_mutex> wait_for(std::recursive_timed_mutex& mutex) {
  refuse_signal_handler();
  std::unique_lock lock(mutex, std::try_to_lock);
  while (!lock) {
    const Unlocked unlocked;
    if (!lock.try_lock_for(kPollInterval)) anygpu::allow_interruption();
  }
  return lock;
}

Uninterruptible::Uninterruptible() {
  is_uninterruptible = true;
}

Uninterruptible::~Uninterruptible() {
  is_uninterruptible = false;
}

void stop_other_threads() {
  is_ending_process = true;
  is_process_ending = true;
  const Unlocked unlocked;
  anygpu::spin_wait([] { return paused_threads <= 1; });
}

void forbid_forked_children() {
  static std::once_flag once;
  std::call_once(once, [] { anygpu::os::call_after_fork([] { was_forked = true; }); });
}

bool is_forked_child() {
  return was_forked;
}

}  // namespace ag
