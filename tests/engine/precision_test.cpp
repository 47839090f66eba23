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
  const Values grads = gradients(total(x), filters);

  std::vector<Port> ports = {{images, {}}};
  for (size_t i = 0; i < filters.size(); ++i) ports.push_back({filters[i], filters[i] - grads[i]});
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
  // Two rows, because a GPU turns a product with a vector into a sum in float32.
  const Tensor x = arena.allocate("x", {{2, 2}});
  const Tensor y = arena.allocate("y", {{2, 2}});
  x.write(std::vector<float>{1 + 0x1p-10F + 0x1p-20F, 0x1p-11F, 0, 0});
  const auto squares = [&](Precision precision) {
    const Value product = matmul(x.value(), matrix_transpose(x.value()));
    BoundGraph(device, {{y, product}}, {x}, {}, precision).run();
    return y.read()[0];
  };
  EXPECT_EQ(squares(Precision::fp16), 1 + 0x1p-9F + 0x1p-20F + 0x1p-22F);
  EXPECT_EQ(squares(Precision::bf16), 1 + 0x1p-22F);
}

// Of the product of two matrices, and of its two gradients.
std::vector<Precision> precisions_of_products(DType left, DType right) {
  const Values x = {input("a", {{32, 48}, left}), input("b", {{48, 16}, right})};
  const Value product = cast(matmul(x[0], x[1]), left);
  std::vector<Port> ports = {{x[0], {}}, {x[1], {}}};
  for (const Value& grad : gradients(total(product * product), x)) ports.push_back({{}, grad});
  std::vector<Precision> precisions;
  for (const Value& each : compile(ports, test_device()->target(), Precision::fp32).products) {
    precisions.push_back(each.as<op::Product>()->precision);
  }
  return precisions;
}

TEST(Precisions, ProductsOfSixteenBitTensorsNeedNoWiderCopies) {
  using enum DType;
  EXPECT_EQ(precisions_of_products(float16, float16), std::vector(3, Precision::fp16));
  EXPECT_EQ(precisions_of_products(bfloat16, bfloat16), std::vector(3, Precision::bf16));
  EXPECT_EQ(precisions_of_products(float32, float16), std::vector(3, Precision::fp32));
  EXPECT_EQ(precisions_of_products(bfloat16, float16)[0], Precision::fp32);
}

}  // namespace
}  // namespace anygpu::testing
