// Making an image or an array look like what a net was trained on.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "data/formats/record.h"

namespace anygpu::data {

// The steps come in this order.
struct Preprocessing {
  std::vector<int64_t> resize;  // height and width, of which the centre is kept; else the net's
  bool rgb = false;             // else BGR
  std::optional<Array> mean;    // one value, one for each channel, or a whole example
  float scale = 1;
  bool applies_orientation = true;  // applies the Exif orientation before all other steps
};

// The mean of each channel of an array whose last two axes are rows and columns.
Array channel_means(const Array& image);

// Prepares examples of one shape.
class Preprocessor {
 public:
  Preprocessor(Preprocessing steps, std::vector<int64_t> shape);

  // All steps. The shape must be [1 or 3 channels, height, width].
  std::vector<float> from_image(const std::filesystem::path& path) const;

  // Only the mean and the scale.
  void normalize(std::span<float> example) const;

 private:
  Preprocessing steps_;
  std::vector<int64_t> shape_;
  std::vector<float> mean_;  // each value applies to an equal slice of an example
};

}  // namespace anygpu::data
