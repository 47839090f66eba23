#include <atomic>
#include <latch>

#include "data/pipeline/prefetch.h"
#include "data/pipeline/record_source.h"
#include "samples.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

TEST(MemorySource, Cycles) {
  std::vector<Record> records(3);
  for (int index = 0; index < 3; ++index) records[index].label = index;
  MemorySource source(std::make_shared<const std::vector<Record>>(records));
  for (int index = 0; index < 7; ++index) EXPECT_EQ(source.next().label, index % 3);
}

TEST(MemorySource, RefusesToCycleThroughNothing) {
  const auto none = std::make_shared<const std::vector<Record>>();
  EXPECT_TRUE(fails_with("no records", [&] { const MemorySource source(none); }));
}

TEST(Prefetcher, KeepsTheOrder) {
  Prefetcher<std::unique_ptr<int>> batches(
      [count = 0]() mutable { return std::make_unique<int>(count++); });
  for (int index = 0; index < 1000; ++index) ASSERT_EQ(*batches.next(), index);
}

TEST(Prefetcher, RunsAheadButNoFurtherThanItsDepth) {
  std::atomic<int> made = 0;
  std::latch filled(1);
  {
    const auto produce = [&] {
      if (++made == 3) filled.count_down();
      return 0;
    };
    const Prefetcher<int> batches(produce, 3);
    filled.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_EQ(made, 3);
}

TEST(Prefetcher, PassesAnErrorOnAfterTheGoodBatches) {
  Prefetcher<int> batches([count = 0]() mutable {
    if (count == 2) fail("record 2 is damaged");
    return count++;
  });
  EXPECT_EQ(batches.next(), 0);
  EXPECT_EQ(batches.next(), 1);
  EXPECT_TRUE(fails_with("record 2 is damaged", [&] { batches.next(); }));
  EXPECT_TRUE(fails_with("record 2 is damaged", [&] { batches.next(); }));
}

}  // namespace
}  // namespace anygpu::data
