#include <algorithm>

#include "caffe/run/training.h"
#include "cli/commands/commands.h"
#include "cli/commands/demo_models.h"
#include "cli/commands/signals.h"
#include "cli/output/console.h"
#include "cli/output/progress.h"
#include "data/pipeline/download.h"
#include "runtime/devices.h"
#include "support/error.h"

namespace anygpu::cli {
namespace {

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
