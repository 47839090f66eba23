#include "backends/vulkan/hazards.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace anygpu::vulkan {
namespace {

Range reads(int64_t first, int64_t bytes = 10) {
  return {nullptr, first, bytes, false};
}

Range writes(int64_t first, int64_t bytes = 10) {
  return {nullptr, first, bytes, true};
}

std::vector<bool> barriers_before(const std::vector<Command>& commands) {
  Hazards hazards;
  std::vector<bool> barriers;
  barriers.reserve(commands.size());
  for (const Command& command : commands) barriers.push_back(hazards.add(command));
  return barriers;
}

TEST(Hazards, NeedABarrierOnlyWhereAWriteMeetsAnotherAccess) {
  const int other_buffer = 0;
  EXPECT_EQ(barriers_before({{reads(0), writes(10)},
                             {reads(0), writes(20)},
                             {{&other_buffer, 10, 10, true}},
                             {reads(29)},     // after a write
                             {writes(0)},     // its readers are behind a barrier
                             {writes(38)},    // after a read
                             {writes(40)}}),  // after a write
            (std::vector{false, false, false, true, false, true, true}));
}

TEST(Hazards, LetTwoChainsRunSideBySide) {
  const std::vector<Command> commands = {{writes(0)},
                                         {reads(0), writes(10)},
                                         {writes(100)},
                                         {reads(100), writes(110)},
                                         {reads(110), writes(0)}};
  EXPECT_EQ(order_for_overlap(commands), (std::vector<size_t>{0, 2, 1, 3, 4}));
}

TEST(Hazards, KeepTheOrderOfCommandsThatAreFarApart) {
  std::vector<Command> commands = {{writes(0)}, {reads(0), writes(10)}};
  for (int i = 0; i < 100; ++i) commands.push_back({writes(100 + 10 * i)});
  commands.push_back({reads(10)});
  const std::vector<size_t> order = order_for_overlap(commands);
  EXPECT_LT(std::ranges::find(order, 1), std::ranges::find(order, commands.size() - 1));
}

}  // namespace
}  // namespace anygpu::vulkan
