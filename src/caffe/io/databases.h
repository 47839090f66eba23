// Caffe's databases of Datum messages, and their mean files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "data/databases/database.h"
#include "data/formats/image.h"
#include "data/pipeline/record_source.h"

namespace anygpu::caffe {

// `colors` is for the records that are encoded images.
std::unique_ptr<data::RecordSource> open_database(const std::filesystem::path& path,
                                                  data::Colors colors = data::Colors::as_stored);

// The value of a database's entry.
std::string datum_of(const data::Record& record);
std::string encoded_datum(std::string image_file, int label);

// Writes every record to a new database, which is whole or absent afterwards. Keys are the records'
// numbers with at least `key_digits` digits: Caffe uses 8 for MNIST and 5 for CIFAR.
void write_database(const std::vector<data::Record>& records, const std::filesystem::path& path,
                    int key_digits, data::Backend backend = data::Backend::lmdb);

struct MeanImage {
  int64_t records = 0;
  int channels = 0;
  int height = 0;
  int width = 0;
  std::vector<float> pixels;  // channel by channel

  std::vector<float> channel_means() const;
};

MeanImage compute_mean(const std::filesystem::path& database);

// Atomically, as a .binaryproto file.
void write_mean_file(const MeanImage& mean, const std::filesystem::path& path);

}  // namespace anygpu::caffe
