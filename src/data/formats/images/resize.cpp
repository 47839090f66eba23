#include <algorithm>
#include <array>
#include <cmath>

#include "data/formats/image.h"

namespace anygpu::data {
namespace {

// Two neighbouring source pixels, and their weights in units of 1/2048.
struct Interpolation {
  std::array<int, 2> index;
  std::array<int, 2> weight;
};

// The types and the order of the operations are OpenCV's, so that weights round as they do there.
std::vector<Interpolation> interpolations(int from, int to) {
  const double step = 1 / (static_cast<double>(to) / from);
  const auto fixed = [](float weight) { return static_cast<int>(std::lrint(weight * 2048)); };
  std::vector<Interpolation> result(to);
  for (int i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step;
    const auto position = static_cast<float>(centre - 0.5);
    const auto before = static_cast<int>(std::floor(position));
    const float fraction = position - static_cast<float>(before);
    result[i] = {{std::clamp(before, 0, from - 1), std::clamp(before + 1, 0, from - 1)},
                 {fixed(1 - fraction), fixed(fraction)}};
  }
  return result;
}

// Keeps 7 bits of each value's fraction.
void resize_row(const uint8_t* row, int channels, const std::vector<Interpolation>& columns,
                int16_t* out) {
  for (const auto& [index, weight] : columns) {
    const uint8_t* left = row + index[0] * channels;
    const uint8_t* right = row + index[1] * channels;
    for (int c = 0; c < channels; ++c) {
      *out++ = static_cast<int16_t>((left[c] * weight[0] + right[c] * weight[1]) >> 4);
    }
  }
}

}  // namespace

Image resized(const Image& image, int64_t height, int64_t width) {
  if (height == image.height && width == image.width) return image;
  Image result = allocate_image(image.channels, height, width);
  const std::vector<Interpolation> columns = interpolations(image.width, result.width);
  std::vector<int16_t> above(result.row_bytes());
  std::vector<int16_t> below(result.row_bytes());
  uint8_t* out = result.pixels.data();
  for (const auto& [index, weight] : interpolations(image.height, result.height)) {
    resize_row(image.row(index[0]), image.channels, columns, above.data());
    resize_row(image.row(index[1]), image.channels, columns, below.data());
    for (size_t i = 0; i < above.size(); ++i) {
      const int quarters = ((above[i] * weight[0]) >> 16) + ((below[i] * weight[1]) >> 16);
      *out++ = static_cast<uint8_t>((quarters + 2) >> 2);
    }
  }
  return result;
}

}  // namespace anygpu::data
