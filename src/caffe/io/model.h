#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/precision.h"

namespace anygpu::caffe {

enum class Phase : uint8_t { train, test };

// A net file, the variant of it to use, its weights, and how to run it.
struct Model {
  std::filesystem::path path;
  std::vector<std::filesystem::path> weights;  // later files override earlier ones
  int level = 0;
  std::vector<std::string> stages;
  Precision precision = Precision::fp32;
  std::optional<int64_t> memory_limit = {};  // in bytes; else the device's own budget
};

// The content of a blob that no layer consumes.
struct Output {
  std::string name;
  std::vector<float> values;
  float loss_weight = 0;
};

}  // namespace anygpu::caffe
