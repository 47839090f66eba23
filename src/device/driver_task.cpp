#include "device/driver_task.h"

#include <atomic>

#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

constexpr int kDefaultProbeSeconds = 20;

std::atomic<bool> any_driver_loaded = false;

std::chrono::seconds probe_time_limit() {
  const auto text = os::environment("ANYGPU_PROBE_SECONDS");
  const int seconds = text ? parse_count(*text).value_or(0) : kDefaultProbeSeconds;
  if (seconds < 1 || seconds > 3600) {
    fail("ANYGPU_PROBE_SECONDS takes a whole number from 1 to 3600, not \"{}\"", text.value_or(""));
  }
  return std::chrono::seconds(seconds);
}

}  // namespace

void note_driver_loaded() {
  any_driver_loaded = true;
}

bool is_any_driver_loaded() {
  return any_driver_loaded;
}

os::Outcome run_driver_task(const os::Task& task, int time_limit_factor) {
  const std::chrono::seconds limit = time_limit_factor * probe_time_limit();
  return any_driver_loaded ? os::run_here(task) : os::run_isolated(task, limit);
}

std::string describe_failure(const os::Outcome& outcome) {
  return outcome.ending == os::Ending::threw ? outcome.text : "its driver " + outcome.text;
}

}  // namespace anygpu
