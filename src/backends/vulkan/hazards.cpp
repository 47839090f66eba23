#include "backends/vulkan/hazards.h"

#include <algorithm>
#include <numeric>

namespace anygpu::vulkan {
namespace {

// Beyond these, one more barrier costs less than the search.
constexpr size_t kMostRanges = 512;
constexpr size_t kFarthestMove = 32;

bool conflict(std::span<const Range> first, std::span<const Range> second) {
  return std::ranges::any_of(first, [&](const Range& range) {
    return std::ranges::any_of(second,
                               [&](const Range& other) { return range.conflicts_with(other); });
  });
}

}  // namespace

bool Hazards::add(std::span<const Range> command) {
  const bool needs_barrier = ranges_.size() > kMostRanges || conflict(command, ranges_);
  if (needs_barrier) clear();
  ranges_.insert(ranges_.end(), command.begin(), command.end());
  return needs_barrier;
}

std::vector<size_t> order_for_overlap(std::span<const Command> commands) {
  std::vector<int> levels(commands.size());
  int lowest = 0;  // above all commands that are too far back to compare with
  for (size_t i = 0; i < commands.size(); ++i) {
    const size_t first = i - std::min(i, kFarthestMove);
    if (first > 0) lowest = std::max(lowest, levels[first - 1] + 1);
    levels[i] = lowest;
    for (size_t earlier = i; earlier-- > first;) {
      if (levels[earlier] >= levels[i] && conflict(commands[i], commands[earlier])) {
        levels[i] = levels[earlier] + 1;
      }
    }
  }
  std::vector<size_t> order(commands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return levels[i]; });
  return order;
}

}  // namespace anygpu::vulkan
