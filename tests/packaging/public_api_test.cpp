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

TEST(PublicApi, ErrorsHaveKinds) {
  const Array x = zeros({2, 2}, {}, Device("cpu"));
  EXPECT_THROW(x.at({2}), IndexError);
  EXPECT_THROW(x.item<float>(), TypeError);
  EXPECT_THROW(linalg::inv(x), LinAlgError);
  EXPECT_THROW(asarray(std::vector{1.0F}, {2}), Error);
}

}  // namespace
}  // namespace ag
