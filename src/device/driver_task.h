// Runs code that loads a driver, without letting the driver crash or hang this process.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "os/isolation.h"

namespace anygpu {

// A back end calls this before it loads a driver into this process.
void note_driver_loaded();
bool is_any_driver_loaded();

// The `anygpu` program, which runs tasks for this process. Empty until it has been set.
const std::filesystem::path& helper_program();
void set_helper_program(std::filesystem::path program);

// A task in a form that can be handed to the helper program, whose main() must list it.
struct DriverTask {
  std::string_view name;
  std::string argument = {};
};

struct DriverTaskHandler {
  std::string_view name;
  std::string (*run)(const std::string& argument);
};

// Runs a task in a child process, for at most `time_limit_factor` times ANYGPU_PROBE_SECONDS. On
// Linux that is a copy of this process, which calls `here`. Elsewhere the helper program gets
// `spawned`, which must do the same. A loaded driver does not survive a fork, so once there is one,
// or without a helper, `here` runs in this process.
os::Outcome run_driver_task(const os::Task& here, const DriverTask& spawned,
                            int time_limit_factor = 1);

// If the arguments are those of a spawned task, runs it and ends the process.
void serve_driver_task(const std::vector<std::string>& arguments,
                       std::initializer_list<DriverTaskHandler> handlers);

// What went wrong in such a task.
std::string describe_failure(const os::Outcome& outcome);

}  // namespace anygpu
