#include "cli/output/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/formats/user_files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

std::vector<RankedClass> best_of(std::span<const float> scores,
                                 const std::vector<std::string>& labels, int top) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  // NaN sorts first, so that the user notices it.
  const auto rank = [&](int64_t i) {
    return std::pair(std::isnan(scores[i]) ? -INFINITY : -scores[i], i);
  };
  const auto last = order.begin() + std::min<int64_t>(top, std::ssize(order));
  std::ranges::partial_sort(order, last, {}, rank);

  std::vector<RankedClass> classes;
  for (const int64_t i : std::span(order.begin(), last)) {
    classes.push_back({i, labels.size() == scores.size() ? labels[i] : "", scores[i]});
  }
  return classes;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  std::vector<std::string> labels = split(data::read_text_file(path), '\n');
  if (labels.empty()) fail("\"{}\" holds no labels", path.string());
  return labels;
}

bool holds_scores(const data::Array& array, const Inference& inference) {
  const Shape& shape = array.shape;
  if (shape.empty() || shape.front() != std::ssize(inference.examples)) return false;
  return std::count_if(shape.begin() + 1, shape.end(), [](int64_t n) { return n > 1; }) <= 1;
}

std::vector<Ranking> rank_classes(const Inference& inference,
                                  const std::vector<std::string>& labels, int top) {
  const auto classes_of = [&](const data::Array& array) {
    return holds_scores(array, inference) ? array.values.size() / inference.examples.size() : 0;
  };
  if (!labels.empty() && std::ranges::count(inference.arrays, labels.size(), classes_of) == 0) {
    fail("there are {} labels, but no blob has as many scores; \"{}\" has the shape {}",
         labels.size(), inference.blobs.back(), to_string(inference.arrays.back().shape));
  }
  std::vector<Ranking> rankings;
  for (size_t example = 0; example < inference.examples.size(); ++example) {
    for (size_t blob = 0; blob < inference.blobs.size(); ++blob) {
      const size_t classes = classes_of(inference.arrays[blob]);
      if (classes == 0) continue;
      const auto scores =
          std::span(inference.arrays[blob].values).subspan(example * classes, classes);
      rankings.push_back(
          {inference.examples[example], inference.blobs[blob], best_of(scores, labels, top)});
    }
  }
  return rankings;
}

}  // namespace anygpu::cli
