// The arithmetic of addresses.
#include "compiler/ir/index.h"

#include <gtest/gtest.h>

namespace anygpu::testing {
namespace {

TEST(Reshaped, NamesTheSameElement) {
  const std::vector<Shape> shapes = {{24},          {1, 24, 1}, {2, 3, 4},         {6, 4},
                                     {2, 1, 1, 12}, {4, 6},     {3, 2, 2, 2, 1, 1}};
  for (const Shape& from : shapes) {
    for (const Shape& to : shapes) {
      for (int position = 0; position < 24; ++position) {
        EXPECT_EQ(reshaped(unflatten(position, from), from, to), unflatten(position, to));
      }
    }
  }
}

// Pooling leaves axes of one element behind. A padded convolution that read through them lost its
// vector loads, and took ten times as long.
TEST(Reshaped, KeepsCoordinatesThatRunIntoPadding) {
  const Coordinates at = {Index::variable("image", 8), Index::variable("y", 58) - 1,
                          Index::variable("x", 58) - 1, Index::variable("channel", 64)};
  const Coordinates expected = {at[0], at[1], at[2], at[3], 0, 0};
  EXPECT_EQ(reshaped(at, {8, 56, 56, 64}, {8, 56, 56, 64, 1, 1}), expected);
}

}  // namespace
}  // namespace anygpu::testing
