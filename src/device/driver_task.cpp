#include "device/driver_task.h"

#include <algorithm>
#include <atomic>

#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

constexpr int kDefaultProbeSeconds = 20;

constexpr const char* kCommand = "run-driver-task";

std::atomic<bool> any_driver_loaded = false;

std::filesystem::path& stored_helper() {
  static std::filesystem::path program;
  return program;
}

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

const std::filesystem::path& helper_program() {
  return stored_helper();
}

void set_helper_program(std::filesystem::path program) {
  stored_helper() = std::move(program);
}

os::Outcome run_driver_task(const os::Task& here, const DriverTask& spawned,
                            int time_limit_factor) {
  const std::chrono::seconds limit = time_limit_factor * probe_time_limit();
  if (any_driver_loaded) return os::run_here(here);
  std::optional<os::Outcome> outcome;
  if (!os::environment("ANYGPU_NO_FORK")) outcome = os::run_forked(here, limit);
  if (!outcome && !helper_program().empty()) {
    outcome = os::run_spawned(
        {helper_program().string(), kCommand, std::string(spawned.name), spawned.argument}, limit);
  }
  return outcome ? *outcome : os::run_here(here);
}

void serve_driver_task(const std::vector<std::string>& arguments,
                       std::initializer_list<DriverTaskHandler> handlers) {
  if (arguments.size() != 3 || arguments[0] != kCommand) return;
  os::answer_parent([&] {
    const auto* handler = std::ranges::find(handlers, arguments[1], &DriverTaskHandler::name);
    if (handler == handlers.end()) fail("this program has no task {}", arguments[1]);
    return handler->run(arguments[2]);
  });
}

std::string describe_failure(const os::Outcome& outcome) {
  return outcome.ending == os::Ending::threw ? outcome.text : "its driver " + outcome.text;
}

}  // namespace anygpu
