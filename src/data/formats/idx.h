#pragma once

#include <filesystem>
#include <vector>

#include "data/formats/record.h"

namespace anygpu::data {

// Reads grey images and their labels in MNIST's IDX format. Either file may be gzipped.
std::vector<Record> read_idx(const std::filesystem::path& images_path,
                             const std::filesystem::path& labels_path);

}  // namespace anygpu::data
