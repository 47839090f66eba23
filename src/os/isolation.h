// Runs code that may crash or hang, such as a driver's, in isolation from the program.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace anygpu::os {

enum class Ending : uint8_t { returned, threw, crashed, timed_out };

struct Outcome {
  Ending ending = Ending::returned;
  std::string text;  // the result, the error, or "crashed (...)" or "did not answer within ..."
};

using Task = std::function<std::string()>;

// Runs `task` in a child process that prints nothing and runs no exit handlers. Windows cannot
// copy a process, and uses a thread. macOS's frameworks do not work in a copy: there it is
// run_here(). An interruption kills the child, and passes through both functions.
Outcome run_isolated(const Task& task, std::chrono::seconds limit);

Outcome run_here(const Task& task);

}  // namespace anygpu::os
