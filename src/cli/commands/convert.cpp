// Caffe's tools that make databases and mean files, and that rewrite old files.
#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "caffe/io/databases.h"
#include "caffe/io/imageset.h"
#include "caffe/run/file_upgrades.h"
#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "data/formats/dataset_files.h"
#include "data/pipeline/datasets.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::cli {
namespace {

namespace fs = std::filesystem;

// Caffe's keys, so that the databases are the same entry for entry.
constexpr int kMnistKeyDigits = 8;
constexpr int kCifarKeyDigits = 5;

constexpr int kImagesPerReport = 1000;

void convert(const std::vector<data::Record>& records, const fs::path& database, int key_digits,
             const std::string& backend) {
  caffe::write_database(records, database, key_digits, data::backend_named(backend));
  log(fmt::format("Wrote {} images of {}x{}x{} to {}", records.size(), records[0].channels,
                  records[0].height, records[0].width, database.string()));
}

// As many as there are images. A pair is two channels, and its label says whether they are alike.
std::vector<data::Record> random_pairs(const std::vector<data::Record>& images) {
  std::mt19937_64 random(std::random_device{}());
  std::vector<data::Record> pairs(images.size());
  for (data::Record& pair : pairs) {
    const data::Record& a = images[random() % images.size()];
    const data::Record& b = images[random() % images.size()];
    pair = {2, a.height, a.width, a.bytes + b.bytes, {}, a.label == b.label ? 1 : 0};
  }
  return pairs;
}

caffe::ImagesetOptions completed(caffe::ImagesetOptions options) {
  if ((options.height > 0) != (options.width > 0)) {
    warn("as in Caffe, images are resized only with both -resize_height and -resize_width");
    options.height = options.width = 0;
  }
  options.is_encoded = options.is_encoded || !options.encoding.empty();
  return options;
}

void report(bool was_old, const char* kind, const UpgradeArguments& arguments) {
  if (!was_old) log("File already in latest proto format: " + arguments.input);
  log(fmt::format("Wrote upgraded {} proto to {}", kind, arguments.output));
}

}  // namespace

void run_convert_mnist(const ConvertMnistArguments& arguments) {
  convert(data::read_idx(arguments.images, arguments.labels), arguments.database, kMnistKeyDigits,
          arguments.backend);
}

void run_convert_siamese(const ConvertMnistArguments& arguments) {
  convert(random_pairs(data::read_idx(arguments.images, arguments.labels)), arguments.database,
          kMnistKeyDigits, arguments.backend);
}

void run_convert_imageset(const ConvertImagesetArguments& arguments) {
  auto images = data::read_image_list(arguments.list, arguments.root);
  if (arguments.shuffle) {
    log("Shuffling data");
    std::ranges::shuffle(images, std::mt19937_64(std::random_device{}()));
  }
  log(fmt::format("A total of {} images.", images.size()));
  const auto database =
      data::create_database(arguments.database, data::backend_named(arguments.backend));
  const int written =
      caffe::write_imageset(images, completed(arguments.options), *database, [](int count) {
        if (count % kImagesPerReport == 0) log(fmt::format("Processed {} files.", count));
      });
  log(fmt::format("Wrote {} of {} images to {}", written, images.size(), arguments.database));
}

void run_convert_cifar(const ConvertCifarArguments& arguments) {
  const fs::path train = fs::path(arguments.output_folder) / ("cifar10_train_" + arguments.backend);
  const fs::path test = fs::path(arguments.output_folder) / ("cifar10_test_" + arguments.backend);
  // Check both names first, so that a failure does not leave just one database.
  for (const fs::path& database : {train, test}) data::require_new_database(database);
  const data::Split split =
      data::read_dataset(data::Format::cifar, arguments.input_folder, data::MissingBatches::refuse);
  convert(split.train, train, kCifarKeyDigits, arguments.backend);
  convert(split.test, test, kCifarKeyDigits, arguments.backend);
}

void run_compute_image_mean(const ImageMeanArguments& arguments) {
  const caffe::MeanImage mean = caffe::compute_mean(arguments.database);
  log(fmt::format("Processed {} files.", mean.records));
  if (!arguments.output.empty()) {
    log("Write to " + arguments.output);
    caffe::write_mean_file(mean, arguments.output);
  }
  log(fmt::format("Number of channels: {}", mean.channels));
  int channel = 0;
  for (const float value : mean.channel_means()) {
    log(fmt::format("mean_value channel [{}]: {:g}", channel++, value));
  }
}

void run_upgrade_net_text(const UpgradeArguments& arguments) {
  report(caffe::upgrade_net_text(arguments.input, arguments.output), "NetParameter text",
         arguments);
}

void run_upgrade_net_binary(const UpgradeArguments& arguments) {
  report(caffe::upgrade_net_binary(arguments.input, arguments.output), "NetParameter binary",
         arguments);
}

void run_upgrade_solver_text(const UpgradeArguments& arguments) {
  report(caffe::upgrade_solver_text(arguments.input, arguments.output), "SolverParameter text",
         arguments);
}

}  // namespace anygpu::cli
