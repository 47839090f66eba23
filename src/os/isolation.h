// Runs code that may crash or hang, such as a driver's, in isolation from the program. An
// interruption kills the child process, and passes through these functions.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace anygpu::os {

enum class Ending : uint8_t { returned, threw, crashed, timed_out };

struct Outcome {
  Ending ending = Ending::returned;
  std::string text;  // the result, the error, or "crashed (...)" or "did not answer within ..."
};

using Task = std::function<std::string()>;

// Runs `task` in a copy of this process, which prints nothing and runs no exit handlers. Gives
// nothing on Windows, which has no fork(), and on macOS, whose frameworks do not work after one.
std::optional<Outcome> run_forked(const Task& task, std::chrono::seconds limit);

// Runs a program that ends in answer_parent(). Gives nothing if it cannot be started.
std::optional<Outcome> run_spawned(const std::vector<std::string>& arguments,
                                   std::chrono::seconds limit);

// Runs `task`, sends its outcome to run_spawned(), and exits without running exit handlers.
[[noreturn]] void answer_parent(const Task& task);

Outcome run_here(const Task& task);

}  // namespace anygpu::os
