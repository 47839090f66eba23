// What a net consists of, found without a device, weights or data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "caffe/io/model.h"
#include "graph/types.h"

namespace anygpu::caffe {

// Marks a dimension or a count that depends on data which cannot be read.
constexpr int64_t kUnknown = -1;

struct BlobSummary {
  std::string name;
  std::optional<Shape> shape;  // empty if not even the number of axes is known
};

struct LayerSummary {
  std::string name;
  std::string type;
  std::vector<std::string> bottoms;
  std::vector<BlobSummary> tops;
  std::vector<Shape> parameter_shapes;
  int64_t parameters = kUnknown;     // not counting those shared with an earlier layer
  int64_t multiply_adds = kUnknown;  // of its matrix products and convolutions, for one batch
};

struct NetSummary {
  std::string name;
  std::vector<LayerSummary> layers;
  std::vector<std::string> outputs;
  std::vector<std::string> notes;  // about data that could not be read

  // The sum over the layers, or kUnknown.
  int64_t total(int64_t LayerSummary::*count) const;
};

// `shapes` replace those of the tops of input and data layers.
NetSummary inspect(const Model& model, Phase phase, const std::map<std::string, Shape>& shapes);

}  // namespace anygpu::caffe
