#include "runtime/memory_limits.h"

#include <sstream>

#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu {

MemoryBudget budget_of(const DeviceInfo& device, std::optional<int64_t> limit) {
  if (const auto text = os::environment("ANYGPU_MEMORY_LIMIT"); text && !limit) {
    limit = parse_size("ANYGPU_MEMORY_LIMIT", *text);
  }
  const int64_t own = memory_budget(device);
  if (limit && *limit < own) return {*limit, "the limit is " + format_bytes(*limit)};
  return {own, fmt::format("{} has {}, of which {} are for tensors", device.name,
                           format_bytes(device.memory_bytes), format_bytes(own))};
}

int64_t parse_size(std::string_view name, const std::string& text) {
  std::istringstream words(lowercase(text));
  double bytes = 0;
  std::string unit;
  words >> bytes;
  std::getline(words >> std::ws, unit);
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool is_named = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (is_named && bytes >= 1 && bytes < 0x1p62) return static_cast<int64_t>(bytes);
    bytes *= 1024;
  }
  fail<UsageError>("{} takes a size such as 3G or 768MiB, not \"{}\"", name, text);
}

void check_fits_one_buffer(const DeviceInfo& device, std::string_view what, int64_t bytes) {
  if (bytes > device.max_buffer_bytes) {
    fail<TooLarge>("{} needs {}, but {} allows at most {} in one buffer. Try a smaller batch", what,
                   format_bytes(bytes), device.name, format_bytes(device.max_buffer_bytes));
  }
}

}  // namespace anygpu
