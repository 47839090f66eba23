// The file formats of MNIST and CIFAR-10.
#pragma once

#include <filesystem>
#include <vector>

#include "data/formats/record.h"

namespace anygpu::data {

// Reads grey images and their labels in MNIST's IDX format. Either file may be gzipped.
std::vector<Record> read_idx(const std::filesystem::path& images_path,
                             const std::filesystem::path& labels_path);

// Reads and joins batch files of CIFAR-10's binary version. They may be gzipped.
std::vector<Record> read_cifar(const std::vector<std::filesystem::path>& batches);

}  // namespace anygpu::data
