#include "arrays/core/lock.h"

#include "arrays/core/runner.h"
#include "os/process.h"
#include "support/error.h"

namespace ag {
namespace {

Interpreter host = {};
thread_local bool is_paused = false;
bool was_forked = false;

// Never destroyed: arrays may outlive it otherwise.
std::recursive_mutex& the_mutex() {
  static auto* const kMutex = new std::recursive_mutex;
  return *kMutex;
}

}  // namespace

void set_interpreter(Interpreter interpreter) {
  host = interpreter;
}

Pause::Pause() {
  if (host.pause == nullptr || is_paused) return;
  is_paused = true;
  state_ = host.pause();
}

Pause::~Pause() {
  if (state_ == nullptr) return;
  host.resume(state_);
  is_paused = false;
}

Lock::Lock() : lock_(the_mutex(), std::defer_lock) {
  if (was_forked) {
    anygpu::fail(
        "this process was forked from one that had used a device, and cannot use arrays. Start it "
        "anew instead: in Python, with multiprocessing.get_context(\"spawn\")");
  }
  if (lock_.try_lock()) return;
  const Pause pause;
  lock_.lock();
}

void forbid_forked_children() {
  static std::once_flag once;
  std::call_once(once, [] { anygpu::os::call_after_fork([] { was_forked = true; }); });
}

bool is_forked_child() {
  return was_forked;
}

void finish_all_work() {
  const Lock lock;
  for (const Runner& runner : Runner::all()) Runner::of(runner.info()).synchronize();
}

}  // namespace ag
