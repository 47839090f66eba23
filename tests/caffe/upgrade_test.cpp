#include "caffe/io/upgrade.h"

#include <gtest/gtest.h>

#include "caffe/io/proto_files.h"
#include "caffe/net/weights.h"
#include "fixtures.h"

namespace anygpu::caffe {
namespace {

proto::NetParameter parsed(const std::string& text) {
  proto::NetParameter net;
  const SourceLocations locations(text, "net.prototxt", net);
  return net;
}

void expect_upgrade(const std::string& old, const std::string& today) {
  proto::NetParameter net;
  for (const UpgradedLayer& layer : upgraded_layers(parsed(old))) *net.add_layer() = layer.options;
  EXPECT_EQ(net.DebugString(), parsed(today).DebugString());
}

TEST(Upgrade, V1MovesMultipliersAndTransformations) {
  expect_upgrade(
      "layers { name: 'd' type: DATA top: 'x' include { phase: TEST } "
      "  data_param { source: 's' scale: 0.1 mirror: true } }"
      "layers { name: 'i' type: INNER_PRODUCT bottom: 'x' top: 'y' param: 'w' blobs_lr: 1 "
      "  blobs_lr: 2 weight_decay: 0 inner_product_param { num_output: 3 } }"
      "layers { name: 'l' type: SOFTMAX_LOSS loss_weight: 2 }",
      "layer { name: 'd' type: 'Data' top: 'x' include { phase: TEST } "
      "  data_param { source: 's' } transform_param { scale: 0.1 mirror: true } }"
      "layer { name: 'i' type: 'InnerProduct' bottom: 'x' top: 'y' "
      "  param { name: 'w' lr_mult: 1 decay_mult: 0 } param { lr_mult: 2 } "
      "  inner_product_param { num_output: 3 } }"
      "layer { name: 'l' type: 'SoftmaxWithLoss' loss_weight: 2 }");
}

TEST(Upgrade, V0SortsOptionsAndFoldsPadding) {
  expect_upgrade(
      "layers { layer { name: 'p' type: 'padding' pad: 2 } bottom: 'x' top: 'wide' }"
      "layers { layer { name: 'c' type: 'conv' kernelsize: 5 biasterm: false "
      "  weight_filler { type: 'xavier' } } bottom: 'wide' top: 'y' }"
      "layers { layer { name: 'a' type: 'pool' pool: AVE stride: 2 alpha: 1 } bottom: 'y' top: 'z' "
      "}",
      "layer { name: 'c' type: 'Convolution' bottom: 'x' top: 'y' convolution_param { "
      "  pad: 2 kernel_size: 5 bias_term: false weight_filler { type: 'xavier' } } }"
      "layer { name: 'a' type: 'Pooling' bottom: 'y' top: 'z' pooling_param { pool: AVE stride: 2 "
      "} }");
}

TEST(Upgrade, V1WeightsLoadIntoAV1Net) {
  const Scratch scratch;
  write_binary(scratch / "old.caffemodel",
               parsed("layers { name: 'i' type: INNER_PRODUCT "
                      "  blobs { num: 1 channels: 1 height: 1 width: 2 data: 10 data: 100 } }"));
  TestNet test(
      "input: 'x' input_dim: 1 input_dim: 2 input_dim: 1 input_dim: 1 "
      "layers { name: 'i' type: INNER_PRODUCT bottom: 'x' top: 'y' "
      "  inner_product_param { num_output: 1 bias_term: false } }");
  load_weights(scratch / "old.caffemodel", {&test.net}, test.workspace);
  test.set_input("x", {1, 2});
  expect_near(test.output("y"), {210});
}

TEST(Upgrade, ErrorsNameTheOldLayersLine) {
  expect_error(
      [] { const TestNet test("\n\nlayers { name: 'r' type: RELU bottom: 'x' top: 'y' }"); },
      "net.prototxt:3: layer \"r\"");
}

}  // namespace
}  // namespace anygpu::caffe
