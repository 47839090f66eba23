// The likeliest classes of each example.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/inference.h"

namespace anygpu::cli {

struct RankedClass {
  int64_t index = 0;
  std::string label;  // empty if there is none
  float score = 0;
};

struct Ranking {
  std::string example;
  std::string blob;
  std::vector<RankedClass> classes;  // the best first
};

// A label on each line.
std::vector<std::string> read_labels(const std::filesystem::path& path);

// Whether the array is a row of scores for each example.
bool holds_scores(const data::Array& array, const Inference& inference);

// For each example and each blob that holds scores. `labels` serve the blobs that have as many
// classes, and there must be one.
std::vector<Ranking> rank_classes(const Inference& inference,
                                  const std::vector<std::string>& labels, int top);

}  // namespace anygpu::cli
