// The public data sets that anygpu knows: finding, downloading and reading them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/formats/record.h"

namespace anygpu::data {

enum class Format : uint8_t { idx, cifar };

struct DatasetFile {
  std::string name;
  std::string sha1;  // of the unpacked content, which is the same on every mirror
};

struct Dataset {
  std::string name;
  Format format = Format::idx;
  std::string url;      // of the folder that it is published in
  std::string archive;  // a tar file there; if empty, each file is there with ".gz" added
  std::vector<DatasetFile> files;  // the training files, then the test files
};

struct Split {
  std::vector<Record> train;
  std::vector<Record> test;
};

// In order of preference.
const std::vector<Dataset>& known_datasets();
const Dataset& dataset_named(std::string_view name);

// Where a download of it is kept. Empty if the user has no cache folder.
std::filesystem::path download_folder(const Dataset& dataset);

// A folder with all of its files: a system package's, or an earlier download's.
std::optional<std::filesystem::path> find_installed(const Dataset& dataset);

// The format of the data set in a folder, going by the names of the files.
Format format_of(const std::filesystem::path& folder);

enum class MissingBatches : uint8_t { refuse, allow };

// Files may be gzipped. With `allow`, one of CIFAR's five training batches is enough.
Split read_dataset(Format format, const std::filesystem::path& folder, MissingBatches missing);

// The folder to fetch from: the publisher's, or NAME under ANYGPU_DATA_MIRROR.
std::string source_url(const Dataset& dataset);

// Fetches the files that `folder` lacks from `url`. Each is stored decompressed, and only if its
// SHA-1 hash is right.
void download(const Dataset& dataset, const std::string& url, const std::filesystem::path& folder);

}  // namespace anygpu::data
