// The planner's shortcuts, against plain searches.
#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "compiler/fusion/groups.h"
#include "compiler/schedule/occupancy.h"

namespace anygpu::testing {
namespace {

TEST(Groups, KnowWhoWaitsWhileEdgesAreAddedInAnyOrder) {
  constexpr int kGroups = 40;
  std::mt19937 random(1);
  std::vector<Group> groups;
  for (int i = 0; i < kGroups; ++i) add_group(groups, {});
  std::vector<std::set<int>> ancestors(kGroups);

  for (int edge = 0; edge < 150; ++edge) {
    const int later = static_cast<int>(random() % kGroups);
    const int earlier = static_cast<int>(random() % kGroups);
    if (later == earlier || ancestors[earlier].contains(later)) continue;
    make_wait(groups, later, {earlier});
    for (int a = 0; a < kGroups; ++a) {
      if (a == later || ancestors[a].contains(later)) {
        ancestors[a].insert(earlier);
        ancestors[a].insert(ancestors[earlier].begin(), ancestors[earlier].end());
      }
      for (int b = 0; b < kGroups; ++b)
        ASSERT_EQ(waits_for(groups, a, b), ancestors[a].contains(b));
    }
  }
}

TEST(Occupancy, FindsTheLowestGap) {
  struct Taken {
    Lifetime lifetime;
    int64_t begin;
    int64_t end;
  };
  std::mt19937 random(1);
  for (const size_t stages : {1, 2, 7, 32, 45}) {
    Occupancy occupancy(stages);
    std::vector<Taken> taken;
    for (int i = 0; i < 100; ++i) {
      const size_t first = random() % stages;
      const Lifetime lifetime = {first, first + random() % (stages - first)};
      const auto bytes = static_cast<int64_t>(1 + random() % 9);
      int64_t lowest = 0;
      const auto collides = [&](const Taken& other) {
        return other.lifetime.first <= lifetime.last && first <= other.lifetime.last &&
               other.begin < lowest + bytes && lowest < other.end;
      };
      while (std::ranges::any_of(taken, collides)) ++lowest;
      ASSERT_EQ(occupancy.lowest_gap(lifetime, bytes), lowest);
      occupancy.take(lifetime, lowest, lowest + bytes);
      taken.push_back({lifetime, lowest, lowest + bytes});
    }
  }
}

}  // namespace
}  // namespace anygpu::testing
