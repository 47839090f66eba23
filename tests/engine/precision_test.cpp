// What a precision changes beside the time. cases_precisions.cpp checks the results.
#include <numeric>

#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "ops/nn.h"
#include "support/test_device.h"

namespace anygpu::testing {
namespace {

// Of a training step through residual blocks.
double temporary_bytes(Precision precision) {
  const Value images = input("images", {{16, 32, 32, 16}});
  Values filters;
  const auto normalised = [&](const Value& x) {
    filters.push_back(input("filters", {{3, 3, 16, 16}}));
    const Value convolved = convolution(x, filters.back(), {{3, 1, 1, 1}, {3, 1, 1, 1}});
    return standardize(convolved, {0, 1, 2}, 1e-3).value;
  };
  Value x = images;
  for (int block = 0; block < 6; ++block) x = relu(normalised(relu(normalised(x))) + x);
  const Values slopes = gradients(total(x), filters);

  std::vector<Port> ports = {{images, {}}};
  for (size_t i = 0; i < filters.size(); ++i) ports.push_back({filters[i], filters[i] - slopes[i]});
  const Plan plan = compile(ports, test_device()->target(), precision);
  return std::accumulate(plan.slab_bytes.begin(), plan.slab_bytes.end(), 0.0);
}

TEST(Precisions, SixteenBitsNeedAboutHalfTheMemory) {
  const double wide = temporary_bytes(Precision::fp32);
  EXPECT_LT(temporary_bytes(Precision::fp16) / wide, 0.6);
  EXPECT_LT(temporary_bytes(Precision::bf16) / wide, 0.6);
}

TEST(Precisions, ProductsRoundTheirOperandsAndSumInFloat32) {
  const auto device = test_device();
  Arena arena(device);
  const Tensor x = arena.allocate("x", {{1, 2}});
  const Tensor y = arena.allocate("y", {{1, 1}});
  x.write(std::vector<float>{1 + 0x1p-10F + 0x1p-20F, 0x1p-11F});
  const auto squares = [&](Precision precision) {
    const Value product = matmul(x.value(), matrix_transpose(x.value()));
    Program(device, {{y, product}}, {x}, {}, precision).run();
    return y.read()[0];
  };
  EXPECT_EQ(squares(Precision::fp16), 1 + 0x1p-9F + 0x1p-20F + 0x1p-22F);
  EXPECT_EQ(squares(Precision::bf16), 1 + 0x1p-22F);
}

}  // namespace
}  // namespace anygpu::testing
