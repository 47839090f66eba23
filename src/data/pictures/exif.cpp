#include <algorithm>

#include "data/pictures/formats.h"

namespace anygpu::data {
namespace {

constexpr uint32_t kOrientationTag = 0x112;
constexpr size_t kEntryBytes = 12;

// 1 if it is upright or does not say, and else up to 8.
uint32_t orientation_in(std::string_view exif) {
  // A JPEG has this name in front, and some programs copy it to other formats.
  constexpr std::string_view kName("Exif\0\0", 6);
  const std::string_view tiff = exif.substr(exif.starts_with(kName) ? kName.size() : 0);
  const bool is_big_endian = tiff.starts_with("MM");
  if (!is_big_endian && !tiff.starts_with("II")) return 1;
  const auto number = [&](size_t at, size_t bytes) {
    uint32_t value = 0;
    if (at + bytes > tiff.size()) return value;
    for (size_t i = 0; i < bytes; ++i) {
      value = value << 8 | static_cast<uint8_t>(tiff[at + (is_big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };
  const size_t table = number(4, 4);
  for (size_t i = 0; i < number(table, 2); ++i) {
    const size_t entry = table + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
  }
  return 1;
}

}  // namespace

Picture turned(Picture picture, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return picture;
  const bool transposes = orientation >= 5;
  const bool mirrors = orientation % 4 == 2 || orientation % 4 == 3;
  const bool flips = orientation % 4 == 3 || orientation % 4 == 0;
  const int channels = picture.channels;
  Picture result = transposes ? black_picture(channels, picture.width, picture.height)
                              : black_picture(channels, picture.height, picture.width);
  result.flaw = picture.flaw;
  result.is_cut_short = picture.is_cut_short;
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      int row = flips ? result.height - 1 - y : y;
      int column = mirrors ? result.width - 1 - x : x;
      if (transposes) std::swap(row, column);
      std::copy_n(picture.row(row) + column * channels, channels, result.row(y) + x * channels);
    }
  }
  return result;
}

Picture upright(Picture picture, std::string_view exif) {
  return turned(std::move(picture), orientation_in(exif));
}

}  // namespace anygpu::data
