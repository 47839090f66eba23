// The operations and bytes that a profile gives each launch.
#include "engine/harness.h"
#include "engine/poses.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

class Costs : public ::testing::Test {
 protected:
  Value operand(const Shape& shape) {
    return reads_.emplace_back(arena_.allocate("operand", {shape})).value();
  }

  Cost total_of(const std::vector<Value>& values) {
    std::vector<Assignment> assignments;
    assignments.reserve(values.size());
    for (const Value& value : values) {
      assignments.push_back({arena_.allocate("result", value.type()), value});
    }
    Cost total;
    for (const LaunchTime& launch : BoundGraph(device_, assignments, reads_).profile()) {
      total += launch.cost;
    }
    return total;
  }

 private:
  std::shared_ptr<Device> device_ = posed_device();
  Arena arena_{device_};
  std::vector<Tensor> reads_;
};

TEST_F(Costs, AProductMovesEachMatrixOnce) {
  const Cost cost = total_of({matmul(operand({2, 8, 16}), operand({2, 16, 4}))});
  EXPECT_EQ(cost.flops, 2 * 2 * 8 * 4 * 16);
  EXPECT_EQ(cost.bytes, 4 * 2 * (8 * 16 + 16 * 4 + 8 * 4));
  EXPECT_EQ(cost.products, (std::vector<ProductShape>{{2, 8, 4, 16}}));
}

TEST_F(Costs, AStridedInputGradientCountsOnlyTheTapsThatExist) {
  const Window window = {.size = 3, .stride = 2, .before = 1, .after = 1};
  const Cost cost = total_of({convolution_input_gradient(
      operand({1, 4, 4, 8}), operand({3, 3, 8, 8}), {1, 8, 8, 8}, {window, window})});
  EXPECT_EQ(cost.flops, 2 * (4 * 4) * 8 * (3 * 3 * 8));
}

TEST_F(Costs, OnlyWhatIsReadCountsInEveryKernelOfALaunch) {
  const Value every_fourth = slice(operand({64}), {0}, {4}, {16});
  const Cost cost = total_of({every_fourth + 1, operand({5, 6}) * operand({6})});
  EXPECT_EQ(cost.flops, 0);
  EXPECT_EQ(cost.bytes, 4 * ((16 + 16) + (30 + 6 + 30)));
}

}  // namespace
}  // namespace anygpu::testing
