// The cost model takes Winograd's method only for large layers, so here it is forced.
#include "autodiff/gradients.h"
#include "engine/cases.h"
#include "engine/poses.h"
#include "ops/arrays.h"

namespace anygpu::testing {
namespace {

class AlwaysWinograd final : public PlainTargetDevice {
 public:
  using PlainTargetDevice::PlainTargetDevice;

  bool prefers_winograd(const ProductShape&, const ProductShape&) const override {
    ++convolutions;
    return true;
  }

  mutable int convolutions = 0;
};

void check_every_direction(const Shape& images, const std::vector<Window>& windows) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the cpu device does not use the method";
  Random random(5);
  Contents contents;
  const auto draw = [&](const Shape& shape) { return draw_input(floats(shape), random, contents); };
  const Values inputs = {draw(images), draw({3, 3, images[3], 5})};
  const Value result = convolution(relu(inputs[0]), inputs[1], windows) + draw({5});
  const Values grads = vjp({result}, {draw(result.shape())}, inputs);

  const auto device = std::make_shared<AlwaysWinograd>(posed_device());
  expect_device_agrees(device, contents, {result, grads[0]}, {{inputs[1], inputs[1] - grads[1]}});
  EXPECT_EQ(device->convolutions, 3);
}

TEST(Winograd, ConvolvesWholeTiles) {
  check_every_direction({2, 8, 4, 4}, {{3, 1, 1, 1}, {3, 1, 1, 1}});
}

TEST(Winograd, ConvolvesRaggedTilesWithUnevenPadding) {
  check_every_direction({1, 7, 6, 3}, {{3}, {3, 1, 3, 2}});
}

TEST(Winograd, KeepsInfinitiesAndNansToTheirWindows) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the cpu device does not use the method";
  Random random(5);
  Contents contents;
  const auto draw = [&](const Shape& shape) { return draw_input(floats(shape), random, contents); };
  const std::vector<Window> windows(2, {3, 1, 1, 1});
  const Value images = draw({2, 7, 9, 3});
  const Value gradient = draw({2, 7, 9, 4});
  const Value filters = draw({3, 3, 3, 4});
  for (const Value& input : {images, gradient}) {
    Array& content = contents[input];
    content[0] = content[content.size() / 3] = kInfinity;
    content[content.size() * 3 / 4] = kNan;
  }

  const auto device = std::make_shared<AlwaysWinograd>(posed_device());
  expect_device_agrees(device, contents,
                       {convolution(images * 2, filters, windows),
                        convolution_input_gradient(gradient, filters, images.shape(), windows)});
  EXPECT_EQ(device->convolutions, 2);
}

// The first three channels of the images each have one value that is not finite.
void check_filter_gradient_that_is_not_finite(const Shape& shape) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the cpu device does not use the method";
  Random random(5);
  Contents contents;
  const Value images = draw_input(floats(concatenated(shape, {4})), random, contents);
  const Value gradient = draw_input(floats(concatenated(shape, {2})), random, contents);
  Array& pixels = contents[images];
  pixels[0] = kNan;                             // in a corner, which four taps see
  pixels[pixels.size() - 3] = kInfinity;        // beside the pixels that fill a tile
  pixels[(shape[2] + 1) * 4 + 2] = -kInfinity;  // under every tap
  contents[gradient][(shape[2] + 2) * 2 + 1] = kInfinity;

  const auto device = std::make_shared<AlwaysWinograd>(posed_device());
  const std::vector<Window> windows(2, {3, 1, 1, 1});
  expect_device_agrees(device, contents,
                       {convolution_filter_gradient(images * 2, gradient, windows)});
  EXPECT_EQ(device->convolutions, 1);
}

TEST(Winograd, KeepsInfinitiesAndNansToTheirTaps) {
  check_filter_gradient_that_is_not_finite({2, 7, 9});
}

TEST(LargeWinograd, SumsAFilterGradientInUnequalParts) {
  check_filter_gradient_that_is_not_finite({3, 3, 1371});
}

}  // namespace
}  // namespace anygpu::testing
