// Each layer on numbers small enough to check by hand.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include <gtest/gtest.h>

#include "autodiff/gradients.h"
#include "one_layer.h"

namespace anygpu::caffe {
namespace {

constexpr auto kTraining = "state { phase: TRAIN }";

TEST(Layers, Functions) {
  expect_near(apply("type: 'Power' power_param { power: 3 scale: 2 shift: 1 }", {2}, {-1, 1}),
              {-1, 27});
  expect_near(apply("type: 'Exp' exp_param { base: 2 scale: 2 shift: 1 }", {2}, {0, 1}), {2, 8});
  expect_near(apply("type: 'Log' log_param { base: 10 shift: 1 }", {2}, {0, 99}), {0, 2});
  expect_near(apply("type: 'Clip' clip_param { min: -1 max: 2 }", {3}, {-3, 1, 5}), {-1, 1, 2});
  expect_near(apply("type: 'Swish' swish_param { beta: 0 }", {2}, {-2, 4}), {-1, 2});
  expect_near(apply("type: 'BNLL'", {3}, {-200, 0, 200}), {0, std::log(2.0F), 200});
  expect_near(apply("type: 'PReLU'", {1, 2}, {-4, 4}), {-1, 4});
}

TEST(Layers, Shapes) {
  const auto reshaped = [](const std::string& options) {
    return shape_after("type: 'Reshape' reshape_param { " + options + " }", {2, 3, 4});
  };
  EXPECT_EQ(reshaped("shape { dim: 0 dim: -1 dim: 2 }"), (Shape{2, 6, 2}));
  EXPECT_EQ(reshaped("shape { dim: 1 } axis: -1 num_axes: 0"), (Shape{2, 3, 4, 1}));
  expect_error([&] { reshaped("shape { dim: 5 dim: -1 }"); }, "cannot hold the 24 elements");
  EXPECT_EQ(shape_after("type: 'Flatten' flatten_param { axis: 0 end_axis: 1 }", {2, 3, 4}),
            (Shape{6, 4}));
  expect_near(apply("type: 'Tile' tile_param { tiles: 2 }", {2, 2}, counting(4)),
              {1, 2, 1, 2, 3, 4, 3, 4});
  expect_near(apply("type: 'Slice' top: 'z' slice_param { slice_point: 1 }", {2, 3}, counting(6)),
              {1, 4});
  expect_error([] { shape_after("type: 'Slice' top: 'z'", {2, 3}); }, "give slice_point");
  expect_near(
      apply("type: 'Im2col' convolution_param { kernel_size: 2 }", {1, 1, 2, 3}, counting(6)),
      {1, 2, 2, 3, 4, 5, 5, 6});
}

TEST(Layers, ArgMaxRanksEqualsFromTheLast) {
  expect_near(
      apply("type: 'ArgMax' argmax_param { top_k: 3 out_max_val: true }", {1, 4}, {5, 7, 5, 1}),
      {1, 2, 0, 7, 5, 5});
}

TEST(Layers, SilenceLeavesNoOutput) {
  const TestNet test(input_text("x", {2}) + "layer { name: 's' type: 'Silence' bottom: 'x' }");
  EXPECT_TRUE(test.net.outputs.empty());
}

TEST(Layers, RefusalsGiveTheirReason) {
  expect_error([] { shape_after("type: 'Python'", {2}); }, "runs Python code");
}

TEST(Layers, Activations) {
  expect_near(apply("type: 'ReLU' relu_param { negative_slope: 0.5 }", {2}, {-2, 3}), {-1, 3});
  expect_near(apply("type: 'TanH'", {2}, {0, 1}), {0, std::tanh(1.0F)});
  expect_near(apply("type: 'Sigmoid'", {2}, {0, std::log(3.0F)}), {0.5, 0.75});
  expect_near(apply("type: 'Softmax'", {1, 2}, {0, std::log(3.0F)}), {0.25, 0.75});
}

TEST(Layers, ReLU6PassesAGradientOnlyBetweenItsLimits) {
  TestNet test(one_layer({6}, "type: 'ReLU6' loss_weight: 2"));
  test.set_input("x", {-1, 0, 0.5, 5.5, 6, 7});
  const auto results =
      test.compute({test.blob("y"), gradients(test.net.loss, {test.blob("x")})[0]});
  expect_near(results[0], {0, 0, 0.5, 5.5, 6, 6});
  expect_near(results[1], {0, 0, 2, 2, 0, 0});
}

TEST(Layers, GradientsOfClipSwishAndParameter) {
  const auto gradient = [](const std::string& layer, const Floats& x) {
    TestNet test(one_layer({std::ssize(x)}, layer + " loss_weight: 1"));
    test.set_input("x", x);
    return test.compute(gradients(test.net.loss, {test.blob("x")}))[0];
  };
  expect_near(gradient("type: 'Clip' clip_param { min: -1 max: 2 }", {-2, -1, 0, 2, 3}),
              {0, 1, 1, 1, 0});
  // The sigmoid of 2x is 1/2 and 3/4.
  expect_near(gradient("type: 'Swish' swish_param { beta: 2 }", {0, std::log(3.0F) / 2}),
              {0.5, 0.75F + std::log(3.0F) * 3 / 16});

  TestNet test(
      "layer { type: 'Parameter' top: 'y' loss_weight: 3 "
      "parameter_param { shape { dim: 2 } } }");
  expect_near(test.output("y"), {0, 0});
  expect_near(test.compute(gradients(test.net.loss, {test.net.parameters[0]->tensor.value()}))[0],
              {3, 3});
}

TEST(Layers, ConvolutionTakesFiltersInCaffesOrder) {
  expect_near(
      apply("type: 'Convolution' convolution_param { num_output: 2 kernel_h: 1 kernel_w: 2 }",
            {1, 2, 1, 3}, counting(6), {{1, 10, 100, 1000, 0, 0, 0, 1}, {0.5, -1}}),
      {5421.5, 6532.5, 4, 5});
}

TEST(Layers, ConvolutionWithGroupsStridePadAndDilationAlongOneAxis) {
  expect_near(apply("type: 'Convolution' convolution_param { num_output: 2 group: 2 kernel_size: 2 "
                    "stride: 2 pad: 1 dilation: 2 bias_term: false }",
                    {1, 2, 4}, counting(8), {{1, 10, 1, -1}}),
              {20, 42, -6, -2});
}

TEST(Layers, InnerProductFlattensInCaffesOrder) {
  const std::string layer = "type: 'InnerProduct' inner_product_param { num_output: 2 ";
  expect_near(
      apply(layer + "}", {1, 2, 1, 2}, counting(4), {{1, 10, 100, 1000, 0, 1, 0, 0}, {0, 5}}),
      {4321, 7});
  expect_near(apply(layer + "transpose: true }", {1, 2, 1, 2}, counting(4),
                    {{1, 0, 10, 1, 100, 0, 1000, 0}}),
              {4321, 2});
}

TEST(Layers, AWindowBehindTheImageHasNoWinner) {
  TestNet test(one_layer({1, 1, 1, 2},
                         "top: 'mask' type: 'Pooling' pooling_param { kernel_size: 1 stride: 2 }"));
  test.set_input("x", {5, 6});
  EXPECT_EQ(test.output("y"), (Floats{5, -FLT_MAX}));
  EXPECT_EQ(test.output("mask"), (Floats{0, -1}));
}

TEST(Layers, AveragePoolingCountsPaddingButNotOverhang) {
  const std::string layer = "type: 'Pooling' pooling_param { pool: AVE ";
  expect_near(apply(layer + "kernel_size: 2 stride: 2 }", {1, 1, 3, 3}, counting(9)),
              {3, 4.5, 7.5, 9});
  expect_near(apply(layer + "kernel_size: 2 stride: 2 pad: 1 }", {1, 1, 3, 3}, counting(9)),
              {0.25, 1.25, 2.75, 7});
  expect_near(
      apply(layer + "kernel_size: 2 stride: 2 round_mode: FLOOR }", {1, 1, 3, 3}, counting(9)),
      {3});
  expect_near(apply(layer + "global_pooling: true }", {1, 1, 3, 3}, counting(9)), {5});
}

TEST(Layers, MaxPoolingGivesThePositionsOfItsMaxima) {
  TestNet test(one_layer(
      {1, 1, 3, 3}, "top: 'at' type: 'Pooling' pooling_param { kernel_size: 2 stride: 2 pad: 1 }"));
  test.set_input("x", {-5, 1, 7, 4, 2, 3, 0, 9, 9});
  const auto results = test.compute({test.blob("y"), test.blob("at")});
  expect_near(results[0], {-5, 7, 4, 9});
  expect_near(results[1], {0, 2, 3, 7});
}

TEST(Layers, StochasticPoolingPicksInProportion) {
  const std::string layer =
      "type: 'Pooling' pooling_param { pool: STOCHASTIC global_pooling: true }";
  expect_near(apply(layer, {1, 1, 1, 3}, {1, 0, 3}), {2.5});

  Floats x;
  for (int i = 0; i < 2000; ++i) x.insert(x.end(), {1, 0, 3});
  const Floats picks = apply(layer + " phase: TRAIN", {2000, 1, 1, 3}, x);
  EXPECT_EQ(std::ranges::count(picks, 0), 0);
  EXPECT_NEAR(std::ranges::count(picks, 3), 1500, 80);
}

TEST(Layers, LocalResponseNormalization) {
  const std::string layer = "type: 'LRN' lrn_param { local_size: 3 alpha: 9 beta: 1 k: 2 ";
  expect_near(apply(layer + "}", {1, 3, 1, 1}, {1, 2, 3}), {1 / 17.F, 2 / 44.F, 3 / 41.F});
  expect_near(apply(layer + "norm_region: WITHIN_CHANNEL }", {1, 1, 1, 3}, {1, 2, 3}),
              {1 / 6.F, 2 / 15.F, 3 / 14.F});
}

TEST(Layers, DropoutDrawsANewMaskForEachTrainingPass) {
  const std::string layer = "type: 'Dropout' dropout_param { dropout_ratio: 0.75 }";
  const Floats ones(2000, 1);
  EXPECT_EQ(apply(layer, {2000}, ones), ones);

  TestNet test(kTraining + one_layer({2000}, layer));
  test.set_input("x", ones);
  const Floats first = test.output("y");
  EXPECT_NEAR(std::ranges::count(first, 4), 500, 80);
  EXPECT_EQ(std::ranges::count(first, 4) + std::ranges::count(first, 0), 2000);
  EXPECT_NE(test.output("y"), first);
}

TEST(Layers, BatchNormKeepsWeightedSumsOfItsStatistics) {
  const std::string layer =
      "type: 'BatchNorm' batch_norm_param { eps: 0 moving_average_fraction: 0.5 }";
  TestNet test(kTraining + one_layer({2, 1}, layer));
  test.set_input("x", {1, 5});
  test.output("y");
  expect_near(test.output("y"), {-1, 1});
  std::vector<Floats> blobs;
  for (const auto& parameter : test.net.parameters) {
    EXPECT_FALSE(parameter->is_learned());
    blobs.push_back(parameter->read());
  }
  EXPECT_EQ(blobs, (std::vector<Floats>{{4.5}, {12}, {1.5}}));
  expect_near(apply(layer, {2, 1}, {3, 7}, blobs), {0, std::sqrt(2.0F)});
}

TEST(Layers, Scale) {
  expect_near(apply("type: 'Scale' scale_param { bias_term: true }", {1, 2, 2}, counting(4),
                    {{2, 3}, {0, 1}}),
              {2, 4, 10, 13});
  expect_near(apply("type: 'Scale'", {1, 2, 2}, counting(4)), counting(4));
  expect_near(
      apply_to_pair("type: 'Scale' scale_param { axis: -1 }", {1, 2, 2}, counting(4), {2}, {1, 10}),
      {1, 20, 3, 40});
}

TEST(Layers, EltwiseAndConcat) {
  const auto merge = [](const std::string& layer) {
    return apply_to_pair(layer, {2, 1}, {1, 5}, {2, 1}, {3, 2});
  };
  expect_near(merge("type: 'Eltwise' eltwise_param { coeff: [2, -1] }"), {-1, 8});
  expect_near(merge("type: 'Eltwise' eltwise_param { operation: PROD }"), {3, 10});
  expect_near(merge("type: 'Eltwise' eltwise_param { operation: MAX }"), {3, 5});
  expect_near(merge("type: 'Concat'"), {1, 3, 5, 2});
  expect_near(merge("type: 'Concat' concat_param { concat_dim: 0 }"), {1, 5, 3, 2});
}

TEST(Layers, LossNormalization) {
  const auto loss = [](const std::string& options) {
    return apply_to_pair("type: 'SoftmaxWithLoss' loss_param { ignore_label: 9 " + options + " }",
                         {2, 2, 2}, Floats(8), {2, 2}, {0, 1, 9, 1});
  };
  const float sum = 3 * std::log(2.0F);
  expect_near(loss(""), {sum / 3});
  expect_near(loss("normalization: FULL"), {sum / 4});
  expect_near(loss("normalize: false"), {sum / 2});
  expect_near(loss("normalization: NONE"), {sum});
}

TEST(Layers, LossIsCappedAsInCaffe) {
  expect_near(apply_to_pair("type: 'SoftmaxWithLoss'", {1, 2}, {500, 0}, {1}, {1}), {87.3365F});
}

TEST(Layers, AccuracyCountsATieAsAMiss) {
  const auto accuracy = [](const std::string& options, const std::string& top) {
    return apply_to_pair("type: 'Accuracy' top: 'each' accuracy_param { " + options + " }", {4, 3},
                         {3, 2, 1, 1, 1, 0, 3, 2, 1, 0, 0, 1}, {4}, {0, 0, 1, 2}, top);
  };
  expect_near(accuracy("", "y"), {0.5});
  expect_near(accuracy("", "each"), {0.5, 0, 1});
  expect_near(accuracy("top_k: 2", "y"), {1});
  expect_near(accuracy("ignore_label: 1", "y"), {2 / 3.F});
}

TEST(Layers, DummyDataRefillsItsRandomTops) {
  TestNet test(R"(layer { type: "DummyData" top: "noise" top: "seven" dummy_data_param {
    num: [4000, 2] channels: 1 height: 1 width: 1
    data_filler { type: "gaussian" mean: 3 std: 0.5 } data_filler { value: 7 } } })");
  EXPECT_EQ(test.output("seven"), (Floats{7, 7}));
  const Floats noise = test.output("noise");
  EXPECT_NEAR(std::accumulate(noise.begin(), noise.end(), 0.0) / 4000, 3, 0.03);
  EXPECT_NEAR(std::ranges::count_if(noise, [](float x) { return x > 3.5; }), 635, 90);
  EXPECT_NE(test.output("noise"), noise);
}

TEST(Layers, LabelsThatTheDeviceComputesAreChecked) {
  const std::string inputs = input_text("x", {2, 3}) + input_text("raw", {2}) + R"(
    layer { name: "shift" type: "Power" bottom: "raw" top: "label" power_param { shift: 1 } }
    layer { name: "user" top: "y" )";
  for (const std::string layer : {
           R"(type: "SoftmaxWithLoss" bottom: "x" bottom: "label")",
           R"(type: "Accuracy" bottom: "x" bottom: "label")",
           R"(type: "HingeLoss" bottom: "x" bottom: "label")",
           R"(type: "BatchReindex" bottom: "x" bottom: "label")",
           R"(type: "Embed" bottom: "label" embed_param { input_dim: 3 num_output: 1 })",
       }) {
    TestNet test(inputs + layer + "}");
    test.set_input("raw", {-1, 0});
    EXPECT_NO_THROW(test.output("y")) << layer;
    test.set_input("raw", {0, 8});
    expect_error([&] { test.output("y"); }, "layer \"user\": the label 9 is not one of its");
  }
}

}  // namespace
}  // namespace anygpu::caffe
