// Image decoding that gives the same pixels as OpenCV, because Caffe's models were trained on
// those.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "anygpu/error.h"
#include "data/formats/record.h"

namespace anygpu::data {

// Row by row from the top. A pixel's channels lie together: grey, BGR or BGRA.
struct Image {
  int channels = 0;
  int height = 0;
  int width = 0;
  std::vector<uint8_t> pixels;
  std::string damage;         // damage that did not stop the decoding, such as a missing end
  bool is_truncated = false;  // the decoder filled in the missing pixels

  size_t row_bytes() const { return static_cast<size_t>(width) * channels; }
  uint8_t* row(int y) { return pixels.data() + y * row_bytes(); }
  const uint8_t* row(int y) const { return pixels.data() + y * row_bytes(); }
};

// Thrown for a valid file in a format that Caffe reads and we do not.
class UnsupportedImage : public Error {
 public:
  using Error::Error;
};

inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

// Fails if the image would be empty or absurdly large.
Image allocate_image(int channels, int64_t height, int64_t width);

// `grey` and `bgr` drop transparency, and turn a photo upright. `as_stored` does neither.
enum class Colors { grey, bgr, as_stored };

// Whether the bytes start like an image, including formats that we recognise but cannot decode.
bool is_image(std::string_view bytes);

// JPEG, PNG, TIFF, WebP, BMP, PGM or PPM. Deeper samples are cut to 8 bits.
Image decode_image(std::string_view bytes, Colors colors);

// Errors name the file. Damage that does not stop the decoding gives a warning.
Image read_image(const std::filesystem::path& path, Colors colors);

// OpenCV's own decoders and its cvtColor() round the brightness of a colour differently.
enum class GreyRounding : bool { decoder, cvt_color };

// Converts between grey and colour, and drops the alpha channel.
Image with_channels(Image image, int channels, GreyRounding rounding = GreyRounding::decoder);

// Bilinear, and equal in every bit to OpenCV's INTER_LINEAR.
Image resized(const Image& image, int64_t height, int64_t width);

// Converts interleaved pixels to planar ones.
Record to_record(const Image& image, int label = 0);

// Both take a grey or BGR image. The JPEG has quality 95.
std::string encode_png(const Image& image);
std::string encode_jpeg(const Image& image);

}  // namespace anygpu::data
