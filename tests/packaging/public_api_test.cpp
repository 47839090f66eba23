// What only C++ has. The Python tests cover the functions themselves.
#include <sstream>

#include <gtest/gtest.h>

#include "anygpu/anygpu.h"

namespace ag {
namespace {

TEST(PublicApi, CopiesOfAHandleAndViewsShare) {
  const Array x = asarray(std::vector{1, 2, 3, 4, 5, 6}, {2, 3}, Device("cpu"));
  x.at({Ellipsis{}, Slice{.step = -2}}).assign({1}, 0);
  EXPECT_EQ(x.to_vector<double>(), (std::vector<double>{1, 2, 3, 0, 5, 0}));
  EXPECT_EQ(sum(x, {0, 1}).item<int>(), 11);
  EXPECT_EQ((std::ostringstream() << x.at({0}) * 0.5).str(), "float32[3] on cpu: 0.5 1 1.5");
}

TEST(PublicApi, VmapGivesEveryResultABatchAxis) {
  const Array x = asarray(std::vector{1, 2, 3, 4}, {2, 2}, Device("cpu"));
  const Arrays sums = vmap([&](const Arrays& row) { return Arrays{sum(row[0]), sum(x)}; }, {x});
  EXPECT_EQ(sums[0].to_vector<int>(), (std::vector{3, 7}));
  EXPECT_EQ(sums[1].to_vector<int>(), (std::vector{10, 10}));
}

TEST(PublicApi, ErrorsHaveKinds) {
  const Array x = zeros({2, 2}, {}, Device("cpu"));
  EXPECT_THROW(x.at({2}), IndexError);
  EXPECT_THROW(x.item<float>(), TypeError);
  EXPECT_THROW(linalg::inv(x), LinAlgError);
  EXPECT_THROW(asarray(std::vector{1.0F}, {2}), Error);
}

}  // namespace
}  // namespace ag
