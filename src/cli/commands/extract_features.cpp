// Caffe's tool that saves blobs in databases.
#include <algorithm>

#include "caffe/io/databases.h"
#include "caffe/run/prediction.h"
#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

constexpr int64_t kRecordsPerReport = 1000;

// A record for each example of one blob.
class FeatureDatabase {
 public:
  FeatureDatabase(std::string blob, const std::string& folder, data::Backend backend)
      : blob_(std::move(blob)), writer_(data::create_database(folder, backend)) {}

  void add(const data::Array& batch) {
    // Missing axes get size 1, and axes beyond the fourth are merged into it.
    Shape shape = batch.shape;
    shape.resize(std::max<size_t>(shape.size(), 4), 1);
    data::Record record;
    record.channels = static_cast<int>(shape[1]);
    record.height = static_cast<int>(shape[2]);
    record.width = static_cast<int>(element_count(shape, 3, static_cast<int>(shape.size())));
    for (auto first = batch.values.begin(); first != batch.values.end(); first += record.size()) {
      record.floats.assign(first, first + record.size());
      writer_->put(fmt::format("{:010}", count_), caffe::datum_of(record));
      if (++count_ % kRecordsPerReport == 0) report();
    }
  }

  void finish() {
    writer_->commit();
    if (count_ % kRecordsPerReport != 0) report();
  }

 private:
  void report() const {
    log(fmt::format("Extracted features of {} query images for feature blob {}", count_, blob_));
  }

  std::string blob_;
  std::unique_ptr<data::DatabaseWriter> writer_;
  int64_t count_ = 0;
};

// The words after the backend are Caffe's way to choose. Flags outrank them.
DeviceFlags device_of(const ExtractFeaturesArguments& arguments) {
  if (!arguments.device.name.empty() || !arguments.device.gpus.empty()) return arguments.device;
  if (arguments.mode == "CPU") return {.name = "cpu", .gpus = ""};
  return {.name = "", .gpus = arguments.gpu};
}

}  // namespace

void run_extract_features(const ExtractFeaturesArguments& arguments) {
  const std::vector<std::string> blobs = split(arguments.blobs, ',');
  const std::vector<std::string> folders = split(arguments.databases, ',');
  const auto is_repeated = [&](const auto& name) { return std::ranges::count(folders, name) > 1; };
  if (blobs.empty() || blobs.size() != folders.size() ||
      std::ranges::any_of(folders, is_repeated)) {
    throw UsageError("name one or more blobs, and a database of its own for each");
  }
  for (const std::string& folder : folders) data::require_new_database(folder);
  const DeviceChoice choice = choose_device(device_of(arguments));
  log(choice.announcement);
  caffe::Predictor predictor(arguments.model, open_device(choice.device),
                             {blobs, {}, [](const std::string& text) { log(text); }});

  std::vector<FeatureDatabase> databases;
  databases.reserve(blobs.size());
  for (size_t i = 0; i < blobs.size(); ++i) {
    databases.emplace_back(blobs[i], folders[i], data::backend_named(arguments.backend));
  }
  log("Extracting Features");
  for (int batch = 0; batch < arguments.iterations; ++batch) {
    const std::vector<data::Array> arrays = predictor.run();
    for (size_t i = 0; i < arrays.size(); ++i) databases[i].add(arrays[i]);
  }
  for (FeatureDatabase& database : databases) database.finish();
  log("Successfully extracted the features!");
}

}  // namespace anygpu::cli
