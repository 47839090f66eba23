#include "data/pipeline/preprocessing.h"

#include <algorithm>
#include <numeric>

#include "data/formats/image.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

using Sizes = std::vector<int64_t>;

// Returns the central crop of a [channels, height, width] array.
template <typename Sample>
std::vector<float> centre_of(const Sample* planes, const Sizes& from, const Sizes& to) {
  std::vector<float> centre;
  centre.reserve(to[0] * to[1] * to[2]);
  const int64_t top = (from[1] - to[1]) / 2;
  const int64_t left = (from[2] - to[2]) / 2;
  for (int64_t channel = 0; channel < to[0]; ++channel) {
    for (int64_t y = top; y < top + to[1]; ++y) {
      const Sample* row = planes + (channel * from[1] + y) * from[2] + left;
      centre.insert(centre.end(), row, row + to[2]);
    }
  }
  return centre;
}

Sizes without_leading_ones(const Sizes& shape) {
  return {std::ranges::find_if(shape, [](int64_t size) { return size != 1; }), shape.end()};
}

Sizes resized_shape(const Preprocessing& steps, const Sizes& shape) {
  if (steps.resize.empty() || shape.size() != 3) return shape;
  if (steps.resize[0] < shape[1] || steps.resize[1] < shape[2]) {
    fail("an image resized to {}x{} is smaller than the net's input of {}x{}", steps.resize[0],
         steps.resize[1], shape[1], shape[2]);
  }
  return {shape[0], steps.resize[0], steps.resize[1]};
}

std::vector<float> fitted_mean(const Array& mean, const Sizes& resized, const Sizes& shape) {
  const Sizes sizes = without_leading_ones(mean.shape);
  if (sizes == without_leading_ones(shape)) return mean.values;
  if (sizes == without_leading_ones(resized)) return centre_of(mean.values.data(), resized, shape);
  const bool is_image = mean.shape.size() > 2 || sizes.size() > 1;
  std::vector<float> means = is_image ? channel_means(mean).values : mean.values;
  const int64_t channels = shape.empty() ? 1 : shape[0];
  if (means.size() != 1 && std::ssize(means) != channels) {
    fail("the mean has {} channels, and the input has {}", means.size(), channels);
  }
  return means;
}

}  // namespace

Array channel_means(const Array& image) {
  if (image.shape.size() < 2 || image.values.empty()) fail("the mean is not an image");
  const int64_t area = image.shape.end()[-2] * image.shape.back();
  Array means = {{std::ssize(image.values) / area}, {}};
  for (auto plane = image.values.begin(); plane != image.values.end(); plane += area) {
    const double sum = std::accumulate(plane, plane + area, 0.0);
    means.values.push_back(static_cast<float>(sum / static_cast<double>(area)));
  }
  return means;
}

Preprocessor::Preprocessor(Preprocessing steps, std::vector<int64_t> shape)
    : steps_(std::move(steps)),
      shape_(std::move(shape)),
      mean_(steps_.mean ? fitted_mean(*steps_.mean, resized_shape(steps_, shape_), shape_)
                        : std::vector<float>(1)) {}

std::vector<float> Preprocessor::from_image(const std::filesystem::path& path) const {
  const Sizes size = resized_shape(steps_, shape_);
  const auto channels = static_cast<int>(size[0]);
  const Colors colors = channels == 1 ? Colors::grey : Colors::bgr;
  Image image = read_image(path, steps_.applies_orientation ? colors : Colors::as_stored);
  image = with_channels(std::move(image), channels, GreyRounding::cvt_color);
  image = resized(image, size[1], size[2]);
  if (steps_.rgb) {
    for (auto pixel = image.pixels.begin(); pixel != image.pixels.end(); pixel += size[0]) {
      std::reverse(pixel, pixel + size[0]);
    }
  }
  const std::string planes = to_record(image).bytes;
  std::vector<float> example =
      centre_of(reinterpret_cast<const uint8_t*>(planes.data()), size, shape_);
  normalize(example);
  return example;
}

void Preprocessor::normalize(std::span<float> example) const {
  const size_t share = example.size() / mean_.size();
  for (size_t part = 0; part < mean_.size(); ++part) {
    for (float& value : example.subspan(part * share, share)) {
      value = (value - mean_[part]) * steps_.scale;
    }
  }
}

}  // namespace anygpu::data
