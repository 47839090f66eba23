#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace anygpu::vulkan {

// Bytes that a command reads or writes.
struct Range {
  const void* buffer;  // whatever tells one from another
  int64_t first;
  int64_t bytes;
  bool is_written;

  bool conflicts_with(const Range& other) const {
    return (is_written || other.is_written) && buffer == other.buffer &&
           first < other.first + other.bytes && other.first < first + bytes;
  }
};

using Command = std::vector<Range>;

// Tells which commands must wait for earlier ones. Those between two barriers may run side by side.
class Hazards {
 public:
  // Adds a command, and returns whether a barrier must come before it.
  bool add(std::span<const Range> command);

  // For a barrier that came for another reason.
  void clear() { ranges_.clear(); }

 private:
  std::vector<Range> ranges_;
};

// An order of the commands that has the same effect and needs fewer barriers. Each one moves up to
// just behind the last that it must wait for.
std::vector<size_t> order_for_overlap(std::span<const Command> commands);

}  // namespace anygpu::vulkan
