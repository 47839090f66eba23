// Wiring layers into a net, and the errors that a net file can cause.
#include <gtest/gtest.h>

#include "autodiff/gradients.h"
#include "fixtures.h"

namespace anygpu::caffe {
namespace {

std::vector<std::string> output_names(const std::string& text) {
  std::vector<std::string> names;
  const TestNet test(text);
  names.reserve(test.net.outputs.size());
  for (const Blob& output : test.net.outputs) names.push_back(output.name);
  return names;
}

TEST(Net, RulesChooseTheLayers) {
  const std::string net = input_text("x", {1}) + R"(
    layer { type: "ReLU" bottom: "x" top: "train" include { phase: TRAIN } }
    layer { type: "ReLU" bottom: "x" top: "deep" include { min_level: 1 max_level: 2 } }
    layer { type: "ReLU" bottom: "x" top: "a" include { stage: "a" not_stage: "b" } }
    layer { type: "ReLU" bottom: "x" top: "not_b" exclude { stage: "b" } })";
  using Names = std::vector<std::string>;
  EXPECT_EQ(output_names(net), Names{"not_b"});
  EXPECT_EQ(output_names(net + "state { phase: TRAIN level: 3 stage: ['a', 'b'] }"),
            Names{"train"});
  EXPECT_EQ(output_names(net + "state { level: 1 stage: 'a' }"), (Names{"a", "deep", "not_b"}));
}

TEST(Net, AWeightedTopStaysAnOutput) {
  EXPECT_EQ(output_names(input_text("x", {1}) + R"(
    layer { name: "r" type: "ReLU" bottom: "x" top: "y" loss_weight: 2 }
    layer { type: "ReLU" bottom: "y" top: "a" }
    layer { type: "ReLU" bottom: "y" top: "z" })"),
            (std::vector<std::string>{"a", "y_r_0_split_0", "z"}));
}

TEST(Net, LegacyInputs) {
  EXPECT_EQ(TestNet("input: 'x' input_dim: [1, 2, 3, 4]").blob("x").shape(), (Shape{1, 2, 3, 4}));
  EXPECT_EQ(TestNet("input: 'x' input_shape { dim: 5 }").blob("x").shape(), Shape{5});
}

TEST(Net, LossWeightsInPlaceTopsAndPropagateDown) {
  TestNet test(input_text("x", {2}) + R"(
    layer { type: "ReLU" bottom: "x" top: "y" loss_weight: 10 }
    layer { type: "Eltwise" bottom: "y" bottom: "x" top: "y" loss_weight: 1
            propagate_down: [true, false] eltwise_param { operation: PROD } })");
  test.set_input("x", {3, -1});
  const auto results = test.compute({test.net.loss, gradients(test.net.loss, {test.blob("x")})[0]});
  expect_near(results[0], {39});
  expect_near(results[1], {13, 0});
}

TEST(Net, LayersOfDifferentLayoutsShareAParameter) {
  TestNet test(input_text("x", {1, 2, 1, 2}) + R"(
    layer { type: "Convolution" bottom: "x" top: "a" param { name: "w" }
            convolution_param { num_output: 2 kernel_size: [1, 2] bias_term: false } }
    layer { type: "InnerProduct" bottom: "x" top: "b"
            param { name: "w" share_mode: PERMISSIVE lr_mult: 3 }
            inner_product_param { num_output: 2 bias_term: false } })");
  ASSERT_EQ(test.net.parameters.size(), 1);
  EXPECT_EQ(test.net.parameters[0]->lr_mult, 3);
  test.net.parameters[0]->write(counting(8));
  test.set_input("x", {1, 10, 100, 1000});
  for (const Floats& y : test.compute({test.blob("a"), test.blob("b")}))
    expect_near(y, {4321, 8765});
}

TEST(Net, ErrorsNameTheFileLineAndLayer) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"type: 'Convolution' convolution_param { num_output: 1 kernel_size: 5 }",
       "a 5x5 kernel does not fit its 4x4 input \"x\""},
      {"type: 'Convolution' convolution_param { num_output: 1 }", "it needs a kernel_size"},
      {"type: 'Convolution' convolution_param { num_output: 1 kernel_h: 1 }", "give both kernel_h"},
      {"type: 'Convolution' convolution_param { num_output: 3 kernel_size: 1 group: 2 }",
       "group 2 must divide"},
      {"type: 'Pooling' pooling_param { kernel_size: 2 stride: 0 }", "stride must be at least 1"},
      {"type: 'Pooling' pooling_param { kernel_size: 9 }", "a 9x9 kernel does not fit"},
      {"type: 'Pooling' pooling_param { kernal_size: 2 }",
       R"(Message type "PoolingParameter" has no field named "kernal_size")"},
      {"type: 'InnerProduct'", "inner_product_param needs a num_output"},
      {"type: 'InnerProduct' inner_product_param { num_output: 1 bias_filler { type: 'glorot' } }",
       "unknown filler \"glorot\""},
      {"type: 'Relu'", R"(the type "Relu" is not supported. The nearest is "ReLU")"},
      {"type: 'Frobnicate'", "the type \"Frobnicate\" is not supported. These are: AbsVal, "},
      {"type: 'ReLU' relu_param { negativ_slop: 1 }",
       R"(Message type "ReLUParameter" has no field named "negativ_slop". The nearest is "negative_slope")"},
      {"type: 'ReLU' bottom: 'x'", "ReLU takes 1 bottom, not 2"},
      {"type: 'ReLU' param {}", "it describes 1 parameter blobs"},
      {"type: 'ReLU' loss_weight: [1, 2]", "give loss_weight once per top"},
      {"type: 'ReLU' include {} exclude {}", "it has both `include` and `exclude`"},
      {"type: 'Eltwise' bottom: 'z'", "no earlier layer of the TEST phase has the top \"z\""},
      {"type: 'Pooling' top: 'x' pooling_param { kernel_size: 2 }", "the top \"x\" already exists"},
      {"type: 'Accuracy' bottom: 'x'", "the scores \"x\" [1, 2, 4, 4] need 16 labels"},
      {"type: 'LRN' lrn_param { local_size: 2 }", "local_size must be odd"},
      {"type: 'Dropout' dropout_param { dropout_ratio: 1 }", "dropout_ratio must be"},
  };
  for (const auto& mistake : mistakes) {
    const std::string text = input_text("x", {1, 2, 4, 4}) +
                             "layer { name: 'l' bottom: 'x' top: 'y' " + mistake.first + " }";
    expect_error([&] { const TestNet test(text); },
                 "net.prototxt:2: layer \"l\": " + mistake.second);
  }
}

TEST(Net, ErrorsOutsideLayersNameNoLayer) {
  const auto expect_refused = [](const std::string& text, const std::string& part) {
    expect_error([&] { const TestNet test(text); }, part);
  };
  expect_refused(input_text("x", {1}) + "layers { }", "net.prototxt: it has both `layer` and");
  expect_refused("net: 'other.prototxt'", "This looks like a solver");
  expect_refused("\ninput: 'x' input_dim: 1", "net.prototxt:2: each `input` needs");
  expect_refused("", "net.prototxt: the net has no layer");
}

}  // namespace
}  // namespace anygpu::caffe
