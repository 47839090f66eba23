#include "runtime/batch_search.h"

#include <gtest/gtest.h>

namespace anygpu::testing {
namespace {

using Share = std::optional<double>;

void expect_search(int64_t too_large, const std::function<Share(double)>& share_of,
                   int64_t expected, int most_tries) {
  int tries = 0;
  const auto counted = [&](int64_t batch) {
    ++tries;
    return share_of(static_cast<double>(batch));
  };
  EXPECT_EQ(largest_batch(too_large, counted), expected);
  EXPECT_LE(tries, most_tries);
}

TEST(BatchSearch, NeedsFewTriesWhereMemoryGrowsInLine) {
  const auto line = [](double batch) { return (100 + 9 * batch) / 3000; };
  expect_search(323, line, 322, 4);
  expect_search(1000000, line, 322, 4);
}

TEST(BatchSearch, StaysBelowBatchesThatCannotBePlanned) {
  const auto capped = [](double batch) { return batch <= 250 ? Share(batch / 250.5) : Share(); };
  expect_search(1000000, capped, 250, 5);
  const auto sudden = [](double batch) { return batch <= 250 ? Share(batch / 1e4) : Share(); };
  expect_search(1000000, sudden, 250, 20);
}

TEST(BatchSearch, FindsAStep) {
  const auto step = [](double batch) { return batch <= 77 ? 0.5 : 2; };
  expect_search(1000, step, 77, 16);
}

TEST(BatchSearch, SaysWhenNothingFits) {
  const auto heavy = [](double batch) { return 1 + batch; };
  expect_search(1000, heavy, 0, 1);
  expect_search(1, heavy, 0, 0);
}

}  // namespace
}  // namespace anygpu::testing
