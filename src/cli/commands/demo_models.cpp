#include "cli/commands/demo_models.h"

#include <fmt/format.h>

namespace anygpu::cli {
namespace {

using fmt::literals::operator""_a;

constexpr int kTrainBatch = 64;
constexpr int kLargestTestBatch = 100;

// Appends layers, each of which reads the one before.
class LayerStack {
 public:
  LayerStack& convolution(int channels, int side, int pad) {
    return add("Convolution", fmt::format("convolution_param {{ num_output: {} kernel_size: {} "
                                          "pad: {} weight_filler {{ type: 'msra' }} }}",
                                          channels, side, pad));
  }

  LayerStack& dense(int outputs) { return add("InnerProduct", dense_settings(outputs)); }
  LayerStack& relu() { return add("ReLU", ""); }
  LayerStack& halve() {
    return add("Pooling", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }");
  }

  LayerStack& normalize() {
    // Average over few batches, so that the statistics converge within a short run.
    add("BatchNorm", "batch_norm_param { moving_average_fraction: 0.9 }");
    return add("Scale", "scale_param { bias_term: true }");
  }

  std::string finish() {
    append("scores", "InnerProduct", dense_settings(kDemoClasses));
    return text_;
  }

 private:
  static std::string dense_settings(int outputs) {
    return fmt::format(
        "inner_product_param {{ num_output: {} weight_filler {{ type: 'xavier' }} }}", outputs);
  }

  LayerStack& add(std::string_view type, std::string_view settings) {
    append(fmt::format("{}{}", type, ++count_), type, settings);
    return *this;
  }

  void append(const std::string& name, std::string_view type, std::string_view settings) {
    text_ += fmt::format("layer {{ name: '{0}' type: '{1}' bottom: '{2}' top: '{0}' {3} }}\n", name,
                         type, top_, settings);
    top_ = name;
  }

  std::string text_;
  std::string top_ = "data";
  int count_ = 0;
};

DemoModel lenet() {
  LayerStack layers;
  for (const int channels : {16, 32}) layers.convolution(channels, 5, 0).halve().relu();
  layers.dense(256).relu();
  const std::string transform = "scale: 0.0078125 mean_value: 64";
  return {.name = "LeNet",
          .train_transform = transform,
          .test_transform = transform,
          .layers = layers.finish(),
          .learning_rate = 0.02F,
          .iterations = 12000};
}

DemoModel cifar_net(bool for_cpu) {
  LayerStack layers;
  const int width = for_cpu ? 16 : 32;
  for (const int channels : {width, 2 * width, 4 * width}) {
    layers.convolution(channels, 3, 1).normalize().halve().relu();
  }
  const std::string transform = "scale: 0.015625 mean_value: 120 crop_size: 28";
  return {.name = "a three-stage convolutional net",
          .train_transform = transform + " mirror: true",
          .test_transform = transform,
          .layers = layers.finish(),
          .learning_rate = 0.01F,
          .iterations = for_cpu ? 4000 : 20000};
}

std::string data_layer(const char* phase, const char* source, int batch,
                       const std::string& transform) {
  return fmt::format(
      "layer {{ name: 'data' type: 'Data' top: 'data' top: 'label' include {{ phase: {} }} "
      "data_param {{ source: '{}' batch_size: {} backend: LMDB }} transform_param {{ {} }} }}",
      phase, source, batch, transform);
}

// Returns a batch size that divides the test set, so that no image counts twice.
int test_batch_size(int test_images) {
  int batch = kLargestTestBatch;
  while (test_images % batch != 0) --batch;
  return batch;
}

}  // namespace

DemoModel demo_model(data::Format format, bool for_cpu) {
  return format == data::Format::idx ? lenet() : cifar_net(for_cpu);
}

std::string demo_solver(const DemoModel& model, int iterations, int test_images) {
  const int test_batch = test_batch_size(test_images);
  return fmt::format(
      R"(base_lr: {rate} lr_policy: 'poly' power: 1 momentum: 0.9 weight_decay: 0.0005
max_iter: {iterations} random_seed: 1 snapshot_after_train: false
test_interval: {iterations} test_iter: {test_batches} test_initialization: false
net_param {{
{train_data}
{test_data}
{layers}
layer {{ name: 'loss' type: 'SoftmaxWithLoss' bottom: 'scores' bottom: 'label' top: 'loss'
        include {{ phase: TRAIN }} }}
layer {{ name: 'accuracy' type: 'Accuracy' bottom: 'scores' bottom: 'label' top: 'accuracy'
        include {{ phase: TEST }} }}
}})",
      "rate"_a = model.learning_rate, "iterations"_a = iterations,
      "test_batches"_a = test_images / test_batch,
      "train_data"_a = data_layer("TRAIN", kDemoTrainSource, kTrainBatch, model.train_transform),
      "test_data"_a = data_layer("TEST", kDemoTestSource, test_batch, model.test_transform),
      "layers"_a = model.layers);
}

}  // namespace anygpu::cli
