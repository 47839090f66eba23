#pragma once

#include <filesystem>
#include <vector>

#include "data/formats/record.h"

namespace anygpu::data {

// Reads and joins batch files of CIFAR-10's binary version. They may be gzipped.
std::vector<Record> read_cifar(const std::vector<std::filesystem::path>& batches);

}  // namespace anygpu::data
