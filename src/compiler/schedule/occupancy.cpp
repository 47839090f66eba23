#include "compiler/schedule/occupancy.h"

#include <algorithm>
#include <bit>

namespace anygpu {
namespace {

void add_range(std::map<int64_t, int64_t>& ranges, int64_t begin, int64_t end) {
  auto next = ranges.upper_bound(begin);
  const bool extends = next != ranges.begin() && std::prev(next)->second >= begin;
  int64_t& joined_end = (extends ? std::prev(next) : ranges.emplace_hint(next, begin, end))->second;
  for (; next != ranges.end() && next->first <= end; next = ranges.erase(next)) {
    end = std::max(end, next->second);
  }
  joined_end = std::max(joined_end, end);
}

int64_t next_gap(const std::map<int64_t, int64_t>& ranges, int64_t offset, int64_t bytes) {
  auto range = ranges.upper_bound(offset);
  if (range != ranges.begin()) --range;
  for (; range != ranges.end() && range->first < offset + bytes; ++range) {
    offset = std::max(offset, range->second);
  }
  return offset;
}

}  // namespace

Occupancy::Occupancy(size_t stages) : spans_(2 * std::bit_ceil(stages)) {}

std::vector<Occupancy::Overlap> Occupancy::overlaps(const Lifetime& lifetime) const {
  std::vector<Overlap> found;
  for (std::vector<size_t> pending = {1}; !pending.empty();) {
    const size_t span = pending.back();
    pending.pop_back();
    const size_t length = spans_.size() / 2 / std::bit_floor(span);
    const size_t first = (span - std::bit_floor(span)) * length;
    const size_t last = first + length - 1;
    if (last < lifetime.first || lifetime.last < first) continue;
    found.push_back({span, lifetime.first <= first && last <= lifetime.last});
    if (!found.back().is_whole) pending.insert(pending.end(), {2 * span, 2 * span + 1});
  }
  return found;
}

int64_t Occupancy::lowest_gap(const Lifetime& lifetime, int64_t bytes) const {
  const std::vector<Overlap> met = overlaps(lifetime);
  int64_t offset = 0;
  for (int64_t tried = -1; tried != offset;) {
    tried = offset;
    for (const auto& [span, is_whole] : met) {
      offset = next_gap(is_whole ? spans_[span].sometime : spans_[span].throughout, offset, bytes);
    }
  }
  return offset;
}

void Occupancy::take(const Lifetime& lifetime, int64_t begin, int64_t end) {
  if (begin == end) return;
  for (const auto& [span, is_whole] : overlaps(lifetime)) {
    add_range(spans_[span].sometime, begin, end);
    if (is_whole) add_range(spans_[span].throughout, begin, end);
  }
}

}  // namespace anygpu
