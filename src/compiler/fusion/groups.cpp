#include "compiler/fusion/groups.h"

#include <algorithm>

namespace anygpu {
namespace {

// Gaps between ranks let a group move ahead of another without moving its predecessors too.
constexpr int64_t kRankSpacing = 1 << 20;

}  // namespace

int add_group(std::vector<Group>& groups, Group group) {
  const int number = static_cast<int>(groups.size());
  group.rank = number * kRankSpacing;
  groups.push_back(std::move(group));
  return number;
}

void make_wait(std::vector<Group>& groups, int later, const std::set<int>& earlier) {
  groups[later].after.insert(earlier.begin(), earlier.end());
  groups[later].after.erase(later);

  // In descending order of the old rank, so that no group is moved twice.
  std::map<std::pair<int64_t, int>, int64_t, std::greater<>> new_ranks = {
      {{groups[later].rank, later}, groups[later].rank}};
  while (!new_ranks.empty()) {
    const auto moved = new_ranks.extract(new_ranks.begin());
    Group& group = groups[moved.key().second];
    group.rank = moved.mapped();
    for (const int before : group.after) {
      if (groups[before].rank < group.rank) continue;
      int64_t& rank = new_ranks.try_emplace({groups[before].rank, before}, INT64_MAX).first->second;
      rank = std::min(rank, group.rank - 1);
    }
  }
}

// Breadth first, since an edge from the backward pass to the forward one makes most paths short.
bool waits_for(const std::vector<Group>& groups, int later, int earlier) {
  std::set<int> seen;
  std::vector<int> found = {later};
  for (size_t next = 0; next < found.size(); ++next) {
    for (const int before : groups[found[next]].after) {
      if (before == earlier) return true;
      if (groups[before].rank > groups[earlier].rank && seen.insert(before).second) {
        found.push_back(before);
      }
    }
  }
  return false;
}

}  // namespace anygpu
