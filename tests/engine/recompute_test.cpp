#include "autodiff/gradients.h"
#include "compiler/compile.h"
#include "engine/cases.h"
#include "ops/arrays.h"
#include "runtime/devices.h"

namespace anygpu::testing {
namespace {

// A cheap, large tensor is read first and last, with a larger one in between.
class Recompute : public ::testing::Test {
 protected:
  Recompute() {
    Value thin = matmul(cheap_, draw({1024, 1}));
    const Value one = full({1, 1}, 1);
    // The sum is a small kernel, and an update of the scale runs beside it.
    thin = thin - mean(thin, {0});
    for (int stage = 0; stage < 20; ++stage) thin = matmul(thin, one);
    thin = matmul(matmul(thin, draw({1, 1100})), draw({1100, 1}));
    result_ = matmul(matrix_transpose(cheap_), matmul(thin, one));
  }

  Value draw(const Shape& shape) { return draw_input(floats(shape), random_, contents_); }

  Random random_{1};
  Contents contents_;
  Value scale_ = draw({});
  Value cheap_ = draw({4096, 1024}) * scale_;
  Value result_;
  std::shared_ptr<Device> device_ = open_device(find_device("cpu"));
};

TEST_F(Recompute, KeepsACheapTensorOutOfThePeak) {
  std::vector<Port> ports = {{{}, result_}};
  for (const auto& [input, content] : contents_) ports.push_back({input, {}});
  const Plan plan = compile(ports, device_->target());
  ASSERT_EQ(plan.slab_bytes.size(), 1);
  EXPECT_LT(plan.slab_bytes[0], cheap_.type().bytes() * 3 / 2);
  expect_device_agrees(device_, contents_, {result_});
}

TEST_F(Recompute, KeepsATensorWhoseSourceIsUpdatedMeanwhile) {
  expect_device_agrees(device_, contents_, {result_}, {{scale_, scale_ + 1}});
}

TEST(RecomputeToFit, RunsProductsAgainForASmallerBudget) {
  Random random(1);
  Contents contents;
  Value x = draw_input(floats({512, 16}), random, contents);
  Values weights;
  for (int layer = 0; layer < 24; ++layer) {
    x = tanh(
        matmul(x, weights.emplace_back(draw_input(floats({16, 16}, -0.4, 0.4), random, contents))));
  }
  const Values results = gradients(total(x), weights);
  std::vector<Port> ports;
  for (const auto& [input, content] : contents) ports.push_back({input, {}});
  for (const Value& result : results) ports.push_back({{}, result});

  DeviceInfo small = find_device("cpu");
  const int64_t unlimited = compile(ports, open_device(small)->target()).slab_bytes.at(0);
  small.memory_bytes = unlimited * 2 / 3;
  ASSERT_LT(memory_budget(small), unlimited);
  expect_device_agrees(open_device(small), contents, results);
}

}  // namespace
}  // namespace anygpu::testing
