#include "device/debugging.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

const auto process_start = std::chrono::steady_clock::now();

}  // namespace

bool is_debugged(Debug aid) {
  const std::vector<std::string> known = {"graph",   "plan",  "kernels", "nan",
                                          "buffers", "start", "times"};
  const auto words = split(lowercase(os::environment("ANYGPU_DEBUG").value_or("")), ',');
  for (const std::string& word : words) {
    if (std::ranges::count(known, word) == 0) {
      throw UsageError(fmt::format("ANYGPU_DEBUG has no \"{}\"; it takes any of {}, between commas",
                                   word, join(known, ", ")));
    }
  }
  return std::ranges::count(words, known[static_cast<size_t>(aid)]) > 0;
}

void report_milestone(std::string_view done) {
  if (!is_debugged(Debug::start)) return;
  static std::atomic<double> previous = 0;
  const std::chrono::duration<double> now = std::chrono::steady_clock::now() - process_start;
  fmt::print(stderr, "start: {:7.3f} s (+{:.3f}) {}\n", now.count(),
             now.count() - previous.exchange(now.count()), done);
}

}  // namespace anygpu
