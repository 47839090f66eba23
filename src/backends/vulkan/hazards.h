#pragma once

#include <algorithm>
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

// Tells which commands must wait for earlier ones. Those between two barriers may run side by side.
class Hazards {
 public:
  // Adds a command, and returns whether a barrier must come before it.
  bool add(std::span<const Range> command) {
    const bool needs_barrier =
        ranges_.size() > kMostRanges || std::ranges::any_of(command, [&](const Range& range) {
          return std::ranges::any_of(
              ranges_, [&](const Range& earlier) { return earlier.conflicts_with(range); });
        });
    if (needs_barrier) clear();
    ranges_.insert(ranges_.end(), command.begin(), command.end());
    return needs_barrier;
  }

  // For a barrier that came for another reason.
  void clear() { ranges_.clear(); }

 private:
  // Beyond this, one more barrier costs less than the search.
  static constexpr size_t kMostRanges = 512;

  std::vector<Range> ranges_;
};

}  // namespace anygpu::vulkan
