// Caffe's tools that make databases and mean files.
#include "caffe/databases.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "data/datasets.h"
#include "data/idx.h"
#include "data/lmdb.h"
#include "support/error.h"

namespace anygpu::cli {
namespace {

namespace fs = std::filesystem;

// Caffe's keys, so that the databases are the same entry for entry.
constexpr int kMnistKeyDigits = 8;
constexpr int kCifarKeyDigits = 5;

void require_lmdb(const std::string& backend) {
  if (backend != "lmdb") fail("anygpu does not support {} databases; use lmdb", backend);
}

void convert(const std::vector<data::Record>& records, const fs::path& database, int key_digits) {
  caffe::write_database(records, database, key_digits);
  log(fmt::format("Wrote {} images of {}x{}x{} to {}", records.size(), records[0].channels,
                  records[0].height, records[0].width, database.string()));
}

}  // namespace

void run_convert_mnist(const ConvertMnistArguments& arguments) {
  require_lmdb(arguments.backend);
  convert(data::read_idx(arguments.images, arguments.labels), arguments.database, kMnistKeyDigits);
}

void run_convert_cifar(const ConvertCifarArguments& arguments) {
  require_lmdb(arguments.backend);
  const fs::path train = fs::path(arguments.output_folder) / "cifar10_train_lmdb";
  const fs::path test = fs::path(arguments.output_folder) / "cifar10_test_lmdb";
  // Whatever would stop the second database must show before the first is made.
  for (const fs::path& database : {train, test}) data::require_new_database(database);
  const data::Split split =
      data::read_dataset(data::Format::cifar, arguments.input_folder, data::MissingBatches::refuse);
  convert(split.train, train, kCifarKeyDigits);
  convert(split.test, test, kCifarKeyDigits);
}

void run_compute_image_mean(const ImageMeanArguments& arguments) {
  require_lmdb(arguments.backend);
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

}  // namespace anygpu::cli
