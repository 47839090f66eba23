// Runs code that loads a driver, without letting the driver crash or hang this process.
#pragma once

#include "os/isolation.h"

namespace anygpu {

// A back end calls this before it loads a driver into this process.
void note_driver_loaded();
bool is_any_driver_loaded();

// Runs `task` in a child process, for at most `time_limit_factor` times ANYGPU_PROBE_SECONDS. A
// loaded driver does not survive a fork, so once there is one, tasks run in this process.
os::Outcome run_driver_task(const os::Task& task, int time_limit_factor = 1);

// What went wrong in such a task.
std::string describe_failure(const os::Outcome& outcome);

}  // namespace anygpu
