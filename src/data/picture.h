// Pictures with the pixels that OpenCV would give, since Caffe's models were trained on those.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "anygpu/error.h"
#include "data/record.h"

namespace anygpu::data {

// Row by row from the top. A pixel's channels lie together: grey, BGR or BGRA.
struct Picture {
  int channels = 0;
  int height = 0;
  int width = 0;
  std::vector<uint8_t> pixels;
  std::string flaw;           // damage that did not stop the decoding, such as a missing end
  bool is_cut_short = false;  // so that some pixels are made up

  size_t row_bytes() const { return static_cast<size_t>(width) * channels; }
  uint8_t* row(int y) { return pixels.data() + y * row_bytes(); }
  const uint8_t* row(int y) const { return pixels.data() + y * row_bytes(); }
};

// For a sound file that Caffe would read, as opposed to a damaged one.
class UnsupportedPicture : public Error {
 public:
  using Error::Error;
};

inline constexpr int64_t kMostPixels = int64_t{1} << 28;

// Fails if the picture would be empty or absurdly large.
Picture black_picture(int channels, int64_t height, int64_t width);

// `grey` and `bgr` drop transparency, and turn a photo upright. `as_stored` does neither.
enum class Colors { grey, bgr, as_stored };

// Whether the bytes start like an image, even one of a format that is only refused by name.
bool is_picture(std::string_view bytes);

// JPEG, PNG, TIFF, WebP, BMP, PGM or PPM. Deeper samples are cut to 8 bits.
Picture decode_picture(std::string_view bytes, Colors colors);

// Errors name the file, and a flaw draws a warning.
Picture read_picture(const std::filesystem::path& path, Colors colors);

// OpenCV's own decoders and its cvtColor() round the brightness of a colour differently.
enum class GreyRounding : bool { decoder, cvt_color };

// Makes grey of colours or colours of grey, and drops transparency.
Picture with_channels(Picture picture, int channels, GreyRounding rounding = GreyRounding::decoder);

// Bilinear, and equal in every bit to OpenCV's INTER_LINEAR.
Picture resized(const Picture& picture, int64_t height, int64_t width);

// The same bytes, channel by channel.
Record to_record(const Picture& picture, int label = 0);

// Of a grey or BGR picture. The JPEG has quality 95.
std::string encode_png(const Picture& picture);
std::string encode_jpeg(const Picture& picture);

}  // namespace anygpu::data
