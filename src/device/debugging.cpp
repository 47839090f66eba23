#include "device/debugging.h"

#include <algorithm>

#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {

bool is_debugged(Debug aid) {
  const std::vector<std::string> known = {"graph", "plan", "kernels", "nan", "buffers"};
  const auto words = split(lowercase(os::environment("ANYGPU_DEBUG").value_or("")), ',');
  for (const std::string& word : words) {
    if (std::ranges::count(known, word) == 0) {
      throw UsageError(fmt::format("ANYGPU_DEBUG has no \"{}\"; it takes any of {}, between commas",
                                   word, join(known, ", ")));
    }
  }
  return std::ranges::count(words, known[static_cast<size_t>(aid)]) > 0;
}

}  // namespace anygpu
