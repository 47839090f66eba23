// The demo command. Its built-in models are Caffe solvers that hold their nets.
#include <algorithm>
#include <string>

#include <fmt/format.h>

#include "caffe/run/training.h"
#include "cli/commands/commands.h"
#include "cli/commands/signals.h"
#include "cli/output/console.h"
#include "cli/output/progress.h"
#include "data/pipeline/datasets.h"
#include "runtime/devices.h"
#include "support/error.h"

namespace anygpu::cli {
namespace {

// What the models' Data layers call their sources.
constexpr const char* kDemoTrainSource = "train";
constexpr const char* kDemoTestSource = "test";
constexpr int kDemoClasses = 10;

struct DemoModel {
  std::string name;
  std::string train_transform;
  std::string test_transform;
  std::string layers;  // from the blob "data" to the blob "scores"
  float learning_rate = 0;
  int iterations = 0;
};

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

// For a CPU, the model and its iterations are sized to take about a minute on two cores.
DemoModel demo_model(data::Format format, bool for_cpu) {
  return format == data::Format::idx ? lenet() : cifar_net(for_cpu);
}

// It tests once, at the end, on each of the test images, and reports "accuracy".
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

namespace fs = std::filesystem;

using Records = std::shared_ptr<const std::vector<data::Record>>;

struct DataFolder {
  data::Format format;
  fs::path path;
};

fs::path download(const data::Dataset& dataset) {
  const std::string advice = "If you have the files, pass their folder with --data.";
  fs::path folder = data::download_folder(dataset);
  if (folder.empty()) fail("set ANYGPU_CACHE_DIR to a folder to download into. {}", advice);
  const std::string url = data::source_url(dataset);
  say(fmt::format("Downloading {} from {}", dataset.name, url));
  try {
    data::download(dataset, url, folder);
  } catch (const Error& error) {
    fail("{}\n{}", error.what(), advice);
  }
  return folder;
}

DataFolder locate_data(const DemoArguments& arguments) {
  const std::vector<data::Dataset> candidates =
      arguments.dataset.empty() ? data::known_datasets()
                                : std::vector{data::dataset_named(arguments.dataset)};
  const data::Dataset& preferred = candidates.front();
  if (!arguments.folder.empty()) {
    return {arguments.dataset.empty() ? data::format_of(arguments.folder) : preferred.format,
            arguments.folder};
  }
  for (const data::Dataset& dataset : candidates) {
    if (const auto folder = data::find_installed(dataset)) return {dataset.format, *folder};
  }
  return {preferred.format, download(preferred)};
}

Records checked(std::vector<data::Record> records, const fs::path& folder) {
  const int label = std::ranges::max_element(records, {}, &data::Record::label)->label;
  if (label >= kDemoClasses) {
    fail("the data in \"{}\" has the label {}, and the demo's models know 0 to {}", folder.string(),
         label, kDemoClasses - 1);
  }
  return std::make_shared<const std::vector<data::Record>>(std::move(records));
}

class DemoObserver final : public caffe::TrainingObserver {
 public:
  float accuracy() const { return accuracy_; }

  void on_note(const std::string& text) override { say(text); }

  void on_start(const caffe::TrainingStart& start) override {
    set_grace(Grace::brief);
    bar_.emplace(start);
  }

  caffe::TrainingRequest on_iteration(int iterations_done) override {
    return {.stop = take_signal_requests().stop, .loss = bar_ && bar_->wants_loss(iterations_done)};
  }

  void on_loss(const caffe::LossReport& report) override {
    if (bar_) bar_->update(report);
  }

  void on_test_start(int /*iteration*/, int /*net*/) override {
    set_grace(Grace::none);
    bar_.reset();
    say("Testing");
  }

  void on_test(const caffe::TestReport& report) override {
    accuracy_ = report.outputs.at(0).values.at(0);
  }

 private:
  std::optional<ProgressBar> bar_;
  float accuracy_ = 0;
};

}  // namespace

void run_demo(const DemoArguments& arguments) {
  const DeviceChoice choice = choose_device(arguments.device);
  say(choice.announcement);

  const DataFolder folder = locate_data(arguments);
  data::Split split = data::read_dataset(folder.format, folder.path, data::MissingBatches::allow);
  const Records train = checked(std::move(split.train), folder.path);
  const Records test = checked(std::move(split.test), folder.path);

  const DemoModel model = demo_model(folder.format, choice.device.kind == DeviceKind::cpu);
  const int iterations = arguments.iterations.value_or(model.iterations);
  const caffe::Solver solver = caffe::Solver::from_text(
      demo_solver(model, iterations, static_cast<int>(test->size())), "the built-in model");
  say(fmt::format("Training {} on {} images from {}, in {}", model.name, train->size(),
                  folder.path.string(), name_of(arguments.precision)));

  caffe::TrainingOptions options;
  options.precision = arguments.precision;
  options.open_source = [&](const std::string& source) {
    return std::make_unique<data::MemorySource>(source == kDemoTrainSource ? train : test);
  };
  DemoObserver observer;
  const auto start = std::chrono::steady_clock::now();
  const caffe::TrainingResult result =
      caffe::train(solver, open_device(choice.device), options, observer);
  if (result.stopped_early)
    fail("interrupted after {} iterations; nothing was saved", result.iterations);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print_result(fmt::format("Test accuracy: {:.2f}% on {} images, after {} iterations in {}",
                           100 * observer.accuracy(), test->size(), iterations,
                           format_duration(elapsed.count())));
}

}  // namespace anygpu::cli
