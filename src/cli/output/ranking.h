// The likeliest classes of each example.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/commands/inference.h"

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

// Ranks the classes for each example and each blob that holds scores. `labels` name the classes of
// the blobs that have as many, and at least one blob must match.
std::vector<Ranking> rank_classes(const Inference& inference,
                                  const std::vector<std::string>& labels, int top);

}  // namespace anygpu::cli
