#include "data/pipeline/datasets.h"

#include <algorithm>

#include "data/formats/archives.h"
#include "data/formats/dataset_files.h"
#include "os/files.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTrainImages = "train-images-idx3-ubyte";
constexpr const char* kTrainLabels = "train-labels-idx1-ubyte";
constexpr const char* kTestImages = "t10k-images-idx3-ubyte";
constexpr const char* kTestLabels = "t10k-labels-idx1-ubyte";
constexpr const char* kTestBatch = "test_batch.bin";
constexpr int kTrainBatchCount = 5;

std::string train_batch(int number) {
  return fmt::format("data_batch_{}.bin", number);
}

fs::path required_file(const fs::path& folder, const std::string& name) {
  if (const auto found = find_plain_or_gzipped(folder / name)) return *found;
  fail("there is no {0} or {0}.gz in \"{1}\"", name, folder.string());
}

Split read_idx_folder(const fs::path& folder) {
  const auto read = [&](const char* images, const char* labels) {
    const fs::path images_path = required_file(folder, images);
    return read_idx(images_path, required_file(folder, labels));
  };
  return {read(kTrainImages, kTrainLabels), read(kTestImages, kTestLabels)};
}

Split read_cifar_folder(const fs::path& folder, MissingBatches missing) {
  std::vector<fs::path> batches;
  for (int number = 1; number <= kTrainBatchCount; ++number) {
    const bool required = number == 1 || missing == MissingBatches::refuse;
    if (required || find_plain_or_gzipped(folder / train_batch(number))) {
      batches.push_back(required_file(folder, train_batch(number)));
    }
  }
  return {read_cifar(batches), read_cifar({required_file(folder, kTestBatch)})};
}

}  // namespace

const std::vector<Dataset>& known_datasets() {
  static const std::vector<Dataset> datasets = {
      {"fashion-mnist",
       Format::idx,
       "https://storage.googleapis.com/tensorflow/tf-keras-datasets",
       "",
       {{kTrainImages, "b9bd999c0106c9b8b4b0cefce58c9a6060f27095"},
        {kTrainLabels, "4bccf37222e01638381eaa326bf730337a597267"},
        {kTestImages, "880056926db704f9f713097915f99da346f5b1d1"},
        {kTestLabels, "958122e8b4b97fd4e71eca2d08ef754ed77c3ad9"}}},
      {"mnist",
       Format::idx,
       "https://storage.googleapis.com/cvdf-datasets/mnist",
       "",
       {{kTrainImages, "c3557c10f29b266e19b3eeee1553c85e0ef4a8ea"},
        {kTrainLabels, "adbf52269f5d842899f287c269e2883e40b4f6e2"},
        {kTestImages, "65e11ec1fd220343092a5070b58418b5c2644e26"},
        {kTestLabels, "a6d52cc628797e845885543326e9f10abb8a6f89"}}},
      {"cifar10",
       Format::cifar,
       "https://www.cs.toronto.edu/~kriz",
       "cifar-10-binary.tar.gz",
       {{train_batch(1), "aadd24acce27caa71bf4b10992e9e7b2d74c2540"},
        {train_batch(2), "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795"},
        {train_batch(3), "1dd00a74ab1d17a6e7d73e185b69dbf31242f295"},
        {train_batch(4), "aab85764eb3584312d3c7f65fd2fd016e36a258e"},
        {train_batch(5), "26e2849e66a845b7f1e4614ae70f4889ae604628"},
        {kTestBatch, "67eb016db431130d61cd03c7ad570b013799c88c"}}},
  };
  return datasets;
}

const Dataset& dataset_named(std::string_view name) {
  const auto found = std::ranges::find(known_datasets(), name, &Dataset::name);
  if (found == known_datasets().end()) fail("no data set is called \"{}\"", name);
  return *found;
}

fs::path download_folder(const Dataset& dataset) {
  const fs::path cache = os::cache_directory();
  return cache.empty() ? cache : cache / "datasets" / dataset.name;
}

std::optional<fs::path> find_installed(const Dataset& dataset) {
  std::vector<fs::path> folders;
  for (const fs::path& shared : os::shared_data_directories()) {
    folders.push_back(shared / "datasets" / dataset.name);
  }
  folders.push_back(download_folder(dataset));
  for (const fs::path& folder : folders) {
    const auto is_there = [&](const DatasetFile& file) {
      return find_plain_or_gzipped(folder / file.name).has_value();
    };
    if (!folder.empty() && std::ranges::all_of(dataset.files, is_there)) return folder;
  }
  return std::nullopt;
}

Format format_of(const fs::path& folder) {
  if (find_plain_or_gzipped(folder / kTrainImages)) return Format::idx;
  if (find_plain_or_gzipped(folder / train_batch(1))) return Format::cifar;
  fail("there is no data set in \"{}\": it needs MNIST's {} or CIFAR-10's {}, plain or as .gz",
       folder.string(), kTrainImages, train_batch(1));
}

Split read_dataset(Format format, const fs::path& folder, MissingBatches missing) {
  return format == Format::idx ? read_idx_folder(folder) : read_cifar_folder(folder, missing);
}

}  // namespace anygpu::data
