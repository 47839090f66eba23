#include <algorithm>
#include <cstdlib>
#include <utility>

#include "data/formats/images/decoders.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

constexpr size_t kFileHeaderBytes = 14;
constexpr uint32_t kPlain = 0;
constexpr uint32_t kMasked = 3;

std::string_view part(std::string_view bytes, size_t at, size_t count) {
  if (at > bytes.size() || count > bytes.size() - at) fail("BMP: it is cut short");
  return bytes.substr(at, count);
}

uint32_t number(std::string_view bytes, size_t at, size_t count = 4) {
  uint32_t value = 0;
  int shift = 0;
  for (const char byte : part(bytes, at, count)) {
    value |= uint32_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  return value;
}

// Four bytes for each of the 2^bits colours.
std::string palette_of(std::string_view bytes, uint32_t bits) {
  const size_t most = size_t{1} << bits;
  const size_t listed = std::min<size_t>(number(bytes, 46), most);
  std::string palette(
      part(bytes, kFileHeaderBytes + number(bytes, 14), 4 * (listed == 0 ? most : listed)));
  palette.resize(4 * most);
  return palette;
}

bool is_grey(std::string_view palette) {
  for (size_t i = 0; i < palette.size(); i += 4) {
    if (palette[i] != palette[i + 1] || palette[i] != palette[i + 2]) return false;
  }
  return !palette.empty();
}

void require_supported(std::string_view bytes, uint32_t bits) {
  const uint32_t compression = number(bytes, 30);
  const bool is_bgra = compression == kMasked && bits == 32 && number(bytes, 54) == 0xff0000 &&
                       number(bytes, 58) == 0xff00 && number(bytes, 62) == 0xff;
  const bool is_plain =
      compression == kPlain && (bits == 1 || bits == 4 || bits == 8 || bits == 24 || bits == 32);
  if (number(bytes, 14) < 40 || !(is_plain || is_bgra)) {
    fail<UnsupportedImage>(
        "BMP: only uncompressed ones of 1, 4, 8, 24 or 32 bits are supported; convert it to PNG");
  }
}

}  // namespace

Image decode_bmp(std::string_view bytes, Colors /*colors*/) {
  const uint32_t bits = number(bytes, 28, 2);
  require_supported(bytes, bits);
  const std::string palette = bits <= 8 ? palette_of(bytes, bits) : "";
  const int64_t signed_height = static_cast<int32_t>(number(bytes, 22));
  const int64_t height = std::abs(signed_height);
  const size_t width = number(bytes, 18);
  const size_t stride = (bits * width + 31) / 32 * 4;
  const std::string_view rows = bytes.substr(std::min<size_t>(number(bytes, 10), bytes.size()));
  if (stride > 0 && std::cmp_less(rows.size() / stride, height)) fail("BMP: it is cut short");
  Image image = allocate_image(is_grey(palette) ? 1 : 3, height, static_cast<int64_t>(width));
  for (int y = 0; y < image.height; ++y) {
    const char* row = &rows[stride * (signed_height < 0 ? y : image.height - 1 - y)];
    for (int x = 0; x < image.width; ++x) {
      const size_t bit = size_t{bits} * x;
      const char* color = row + bit / 8;
      if (!palette.empty()) {
        const int index = (static_cast<uint8_t>(*color) >> (8 - bits - bit % 8)) % (1 << bits);
        color = &palette[4 * index];
      }
      std::copy_n(color, image.channels, image.row(y) + x * image.channels);
    }
  }
  return image;
}

}  // namespace anygpu::data
