// The layers that come from forks of Caffe, on numbers small enough to check by hand.
#include <gtest/gtest.h>

#include "autodiff/gradients.h"
#include "one_layer.h"

namespace anygpu::caffe {
namespace {

TEST(ForkLayers, CeilModeRoundsPooling) {
  const std::string layer = "type: 'Pooling' pooling_param { kernel_size: 3 stride: 2 ceil_mode: ";
  EXPECT_EQ(shape_after(layer + "false }", {1, 1, 6, 7}), (Shape{1, 1, 2, 3}));
  EXPECT_EQ(shape_after(layer + "true }", {1, 1, 6, 7}), (Shape{1, 1, 3, 3}));
}

TEST(ForkLayers, ReLU6MayLeak) {
  expect_near(apply("type: 'ReLU6' relu6_param { negative_slope: 0.5 }", {3}, {-2, 2, 7}),
              {-1, 2, 6});
}

TEST(ForkLayers, PermuteAppendsTheOtherAxes) {
  const std::string layer = "type: 'Permute' permute_param { order: 2 ";
  EXPECT_EQ(shape_after(layer + "}", {2, 3, 4, 5}), (Shape{4, 2, 3, 5}));
  expect_near(apply(layer + "}", {1, 2, 3}, counting(6)), {1, 4, 2, 5, 3, 6});
  expect_error([&] { shape_after(layer + "order: 2 }", {2, 3, 4}); }, "order 2 is given twice");
}

TEST(ForkLayers, ShuffleChannelTakesFromEachGroupInTurn) {
  const std::string layer = "type: 'ShuffleChannel' shuffle_channel_param { group: 2 }";
  expect_near(apply(layer, {1, 6, 1, 2}, counting(12)), {1, 2, 7, 8, 3, 4, 9, 10, 5, 6, 11, 12});
  expect_error([&] { shape_after(layer, {1, 5, 1, 1}); }, "must divide the channels");
}

TEST(ForkLayers, NormalizeScalesSamplesOrPixels) {
  expect_near(apply("type: 'Normalize'", {1, 2, 1, 2}, {1, 2, 2, 4}), {0.2, 0.4, 0.4, 0.8});
  expect_near(apply("type: 'Normalize' norm_param { across_spatial: false channel_shared: false }",
                    {1, 2, 1, 2}, {3, 0, 4, 0}, {{10, 20}}),
              {6, 0, 16, 0});
}

TEST(ForkLayers, DepthwiseHasOneFilterPerChannel) {
  expect_near(apply("type: 'ConvolutionDepthwise' convolution_param { kernel_h: 1 kernel_w: 2 }",
                    {1, 2, 1, 3}, counting(6), {{1, 10, 1, -1}, {0, 100}}),
              {21, 32, 99, 99});
}

TEST(ForkLayers, InterpAlignsTheCorners) {
  const auto interp = [](const std::string& options) {
    return "type: 'Interp' interp_param { " + options + " }";
  };
  expect_near(apply(interp("zoom_factor: 2"), {1, 1, 2, 2}, {0, 2, 4, 10}),
              {0, 1, 2, 2, 4, 6, 4, 7, 10});
  expect_near(apply(interp("height: 1 width: 4"), {1, 1, 2, 3}, {0, 3, 9, 7, 7, 7}), {0, 2, 5, 9});
  expect_near(apply(interp("shrink_factor: 2 pad_beg: -1"), {1, 1, 4, 4}, counting(16)),
              {6, 8, 14, 16});
  expect_near(apply_to_pair(interp(""), {1, 1, 1, 1}, {5}, {1, 1, 1, 2}, {0, 0}), {5, 5});
  expect_error([&] { shape_after(interp(""), {1, 1, 2, 2}); }, "needs a zoom_factor");
}

TEST(ForkLayers, UpsampleRepeatsPixels) {
  expect_near(apply("type: 'Upsample' upsample_param { scale: 2 }", {1, 1, 1, 2}, {1, 2}),
              {1, 1, 2, 2, 1, 1, 2, 2});
}

std::string unpooling(const Shape& image, const Shape& pooled, const std::string& pooling,
                      const std::string& upsampling) {
  return input_text("image", image) +
         "layer { name: 'p' type: 'Pooling' bottom: 'image' top: 'p' top: 'mask' pooling_param { " +
         pooling + " } }" +
         one_layer(pooled, "bottom: 'mask' type: 'Upsample' loss_weight: 1 upsample_param { " +
                               upsampling + " }");
}

TEST(ForkLayers, UpsampleWithAMaskUndoesPooling) {
  const std::string pooling = "kernel_size: 2 stride: 2";
  TestNet test(unpooling({1, 1, 2, 3}, {1, 1, 1, 2}, pooling, "pad_out_w: true"));
  test.set_input("image", {0, 0, 9, 0, 9, 0});
  test.set_input("x", {5, 7});
  expect_near(test.output("y"), {0, 0, 7, 0, 5, 0});
  expect_error(
      [&] {
        TestNet(unpooling({1, 1, 2, 3}, {1, 1, 1, 2}, pooling, "scale: 1"));
      },
      "give upsample_h: 2 upsample_w: 3");
}

TEST(ForkLayers, OfOverlappingWindowsTheLastWinsAndAllLearn) {
  TestNet test(unpooling({1, 1, 1, 5}, {1, 1, 1, 3},
                         "kernel_h: 1 kernel_w: 3 stride: 2 pad_h: 0 pad_w: 1",
                         "upsample_h: 1 upsample_w: 5"));
  test.set_input("image", {0, 9, 0, 0, 1});
  test.set_input("x", {5, 6, 7});
  const auto results =
      test.compute({test.blob("y"), gradients(test.net.loss, {test.blob("x")})[0]});
  expect_near(results[0], {0, 6, 0, 0, 7});
  expect_near(results[1], {1, 1, 1});
}

}  // namespace
}  // namespace anygpu::caffe
