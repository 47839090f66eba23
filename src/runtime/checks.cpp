#include "runtime/checks.h"

#include "support/error.h"
#include "support/text.h"

namespace anygpu {

std::string describe_input(const Value& input) {
  return fmt::format("\"{}\" ({})", std::get<op::Input>(input.op()).name, to_string(input.type()));
}

void check_byte_count(const Value& input, size_t bytes) {
  if (static_cast<int64_t>(bytes) != input.type().bytes()) {
    fail("{} holds {} bytes, not {}", describe_input(input), input.type().bytes(), bytes);
  }
}

void check_fits_one_buffer(const DeviceInfo& device, std::string_view what, int64_t bytes) {
  if (bytes > device.max_buffer_bytes) {
    fail<TooLarge>("{} needs {}, but {} allows at most {} in one buffer. Try a smaller batch", what,
                   format_bytes(bytes), device.name, format_bytes(device.max_buffer_bytes));
  }
}

std::string describe_budget(const DeviceInfo& device) {
  return fmt::format("{} has {}, of which {} are for tensors", device.name,
                     format_bytes(device.memory_bytes), format_bytes(memory_budget(device)));
}

}  // namespace anygpu
