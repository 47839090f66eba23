// The cost model takes col2im only where it saves more than a launch, so here it is forced.
#include "engine/cases.h"
#include "engine/poses.h"
#include "graph/operators.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

class AlwaysCol2im final : public PlainTargetDevice {
 public:
  using PlainTargetDevice::PlainTargetDevice;

  bool prefers_col2im(const ProductShape&, const ProductShape&) const override {
    ++gradients;
    return true;
  }

  mutable int gradients = 0;
};

void check_input_gradient(const Shape& images, const std::vector<Window>& windows) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the cpu device does not use the method";
  Random random(5);
  Contents contents;
  const auto draw = [&](const Shape& shape) { return draw_input(floats(shape), random, contents); };
  const Value x = draw(images);
  const Value filters =
      draw(concatenated(map_to_vector(windows, &Window::size), {images.back(), 7}));
  const Value gradient = draw(convolution(x, filters, windows).shape());

  const auto device = std::make_shared<AlwaysCol2im>(posed_device());
  expect_device_agrees(device, contents,
                       {convolution_input_gradient(gradient, filters, images, windows) * x});
  EXPECT_EQ(device->gradients, 1);
}

TEST(Col2im, AddsUpWindowsWithoutPadding) {
  check_input_gradient({2, 7, 8, 4}, {{5}, {5}});
}

TEST(Col2im, FollowsUnevenPaddingAndDilation) {
  check_input_gradient({2, 6, 9, 3}, {{3, 1, 4, 0}, {2, 1, 1, 2, 3}});
}

TEST(Col2im, ServesOneAndThreeDimensions) {
  check_input_gradient({3, 11, 1}, {{4, 1, 1, 2}});
  check_input_gradient({1, 4, 5, 3, 2}, {{2}, {3, 1, 1, 1}, {2, 1, 0, 1}});
}

TEST(Col2im, IsPreferredOnlyWhereTheImplicitGemmWastesItsWork) {
  DeviceInfo card;
  card.kind = DeviceKind::gpu;
  card.local_memory_bytes = 48 << 10;
  card.compute_units = 36;
  card.max_group_size = 256;
  const codegen::GpuTarget target(card);
  // 3x3 filters over 8 padded images of 32x32.
  const auto prefers = [&](int64_t channels) {
    return target.prefers_col2im({1, 8192, channels, 576}, {1, 8192, 9 * channels, 64});
  };
  EXPECT_TRUE(prefers(3));
  EXPECT_FALSE(prefers(64));
}

}  // namespace
}  // namespace anygpu::testing
