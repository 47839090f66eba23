// Compares one-layer nets with the outputs and gradients that BVLC Caffe computed for them.
#include <cstring>

#include <gtest/gtest.h>

#include "autodiff/gradients.h"
#include "caffe/net/weights.h"
#include "fixtures.h"
#include "os/process.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

// The elements of a float32 .npy file, whose header ends with the first newline after its length.
Floats read_npy(const fs::path& path) {
  const std::string bytes = os::read_file(path);
  const size_t start = bytes.find('\n', 10) + 1;
  Floats values((bytes.size() - start) / sizeof(float));
  std::memcpy(values.data(), bytes.data() + start, values.size() * sizeof(float));
  return values;
}

class RecordedLayer : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    folder_ = fs::path(os::environment("ANYGPU_TEST_DATA").value_or("../shared")) / "caffe/layers" /
              GetParam();
    if (!fs::exists(folder_)) GTEST_SKIP() << folder_ << " is absent; set ANYGPU_TEST_DATA";
  }

  fs::path file(const std::string& name) const { return folder_ / name; }

  // Each value that has a recording, by the recording's name.
  std::map<std::string, Value> recorded_values(TestNet& test) const {
    std::map<std::string, Value> values;
    std::vector<Value> outputs;
    std::vector<Value> incoming;
    for (const Blob& output : test.net.outputs) {
      values[output.name] = output.value;
      if (!fs::exists(file(output.name + ".diff.npy"))) continue;
      const Tensor diff = test.workspace.arena.allocate("diff", output.value.type());
      diff.write(read_npy(file(output.name + ".diff.npy")));
      test.net.constants.push_back(diff);
      outputs.push_back(output.value);
      incoming.push_back(diff.value());
    }
    const auto gradient = [&](const Tensor& of) { return vjp(outputs, incoming, {of.value()})[0]; };
    for (const auto& [name, tensor] : test.net.inputs) values[name + ".diff"] = gradient(tensor);
    for (size_t i = 0; i < test.net.parameters.size(); ++i) {
      const Parameter& parameter = *test.net.parameters[i];
      values[fmt::format("param{}.diff", i)] =
          parameter.layout.convert(gradient(parameter.tensor), Layout::plain(parameter.shape));
    }
    std::erase_if(values, [&](const auto& item) { return !fs::exists(file(item.first + ".npy")); });
    return values;
  }

 private:
  fs::path folder_;
};

TEST_P(RecordedLayer, AgreesWithCaffe) {
  TestNet test(os::read_file(file("net.prototxt")));
  if (!test.net.parameters.empty())
    load_weights(file("net.caffemodel"), {&test.net}, test.workspace);
  for (const auto& [name, tensor] : test.net.inputs) tensor.write(read_npy(file(name + ".npy")));

  const auto recorded = recorded_values(test);
  ASSERT_TRUE(recorded.contains("out0"));
  std::vector<Value> values;
  values.reserve(recorded.size());
  for (const auto& [name, value] : recorded) values.push_back(value);
  const std::vector<Floats> results = test.compute(values);
  auto result = results.begin();
  for (const auto& [name, value] : recorded) {
    SCOPED_TRACE(name);
    expect_near(*result++, read_npy(file(name + ".npy")), 1e-4);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Caffe, RecordedLayer,
    ::testing::Values("absval", "accuracy_top2", "argmax", "batchnorm_batch", "batchnorm_global",
                      "bias", "bnll", "concat", "concat_axis3", "contrastive_loss", "conv",
                      "conv_1x1", "conv_depthwise_nobias", "conv_dilated", "conv_group",
                      "conv_pad_stride", "conv_rect", "crop", "deconv", "deconv_group",
                      "dropout_test", "eltwise_max", "eltwise_prod", "eltwise_sum_coeff", "elu",
                      "embed", "euclidean_loss", "exp", "flatten", "hinge_l1", "hinge_l2", "ip",
                      "ip_axis_transpose", "log", "lrn_across", "lrn_within", "lstm", "mvn",
                      "mvn_across", "pool_ave", "pool_ave_clip", "pool_ave_pad", "pool_global",
                      "pool_max", "pool_max_overlap_pad", "power", "prelu", "prelu_shared",
                      "reduction_sumsq", "relu", "relu_leaky", "reshape", "rnn", "scale_bias",
                      "scale_two_bottoms", "sigmoid", "sigmoid_ce_loss", "slice", "softmax",
                      "softmax_axis3", "softmax_loss", "softmax_loss_spatial_ignore", "spp", "tanh",
                      "threshold", "tile"),
    [](const auto& test) { return test.param; });

}  // namespace
}  // namespace anygpu::caffe
