#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "graph/precision.h"

namespace anygpu::caffe {

enum class Phase : uint8_t { train, test };

// A net file, the variant of it to use, its weights, and how exactly it computes.
struct Model {
  std::filesystem::path path;
  std::vector<std::filesystem::path> weights;  // later files override earlier ones
  int level = 0;
  std::vector<std::string> stages;
  Precision precision = Precision::fp32;
};

}  // namespace anygpu::caffe
