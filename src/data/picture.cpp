#include "data/picture.h"

#include <algorithm>
#include <array>

#include "data/pictures/formats.h"
#include "data/user_files.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::data {
namespace {

using namespace std::string_view_literals;

struct Decoder {
  std::string_view signature;
  Picture (*decode)(std::string_view bytes, Colors colors);
};

// In a signature, a question mark stands for any byte.
constexpr auto kDecoders = std::to_array<Decoder>({
    {"\xff\xd8\xff", decode_jpeg},
    {"\x89PNG\r\n\x1a\n", decode_png},
    {"II*\0"sv, decode_tiff},
    {"MM\0*"sv, decode_tiff},
    {"II+\0"sv, decode_tiff},
    {"MM\0+"sv, decode_tiff},
    {"RIFF????WEBP", decode_webp},
    {"BM", decode_bmp},
    {"P2", decode_netpbm},
    {"P3", decode_netpbm},
    {"P5", decode_netpbm},
    {"P6", decode_netpbm},
});

struct OtherFormat {
  std::string_view signature;
  std::string_view name;
  bool is_read_by_caffe;
};

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {"\0\0\0\x0cjP  "sv, "JPEG 2000", true},
    {"\xff\x4f\xff\x51", "JPEG 2000", true},
    {"\x76\x2f\x31\x01", "OpenEXR", true},
    {"#?RADIANCE", "Radiance HDR", true},
    {"#?RGBE", "Radiance HDR", true},
    {"\x59\xa6\x6a\x95", "Sun raster", true},
    {"P1", "PBM", true},
    {"P4", "PBM", true},
    {"P7", "PAM", true},
    {"PF", "PFM", true},
    {"Pf", "PFM", true},
    {"GIF8", "GIF", false},
    {"????ftypavi", "AVIF", false},
    {"????ftyphei", "HEIC", false},
    {"\0\0\0\x0cJXL "sv, "JPEG XL", false},
    {"\xff\x0a", "JPEG XL", false},
});

template <typename Row, size_t kCount>
const Row* find_by_signature(const std::array<Row, kCount>& rows, std::string_view bytes) {
  const auto found = std::ranges::find_if(rows, [&](const Row& row) {
    return std::ranges::equal(
        row.signature, bytes.substr(0, row.signature.size()),
        [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
  });
  return found == rows.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_format(std::string_view bytes) {
  constexpr std::string_view kRefusal = "it is not a JPEG, PNG, TIFF, WebP, BMP, PGM or PPM image";
  const OtherFormat* format = find_by_signature(kOtherFormats, bytes);
  if (format == nullptr) fail("{}", kRefusal);
  const std::string message = fmt::format("{}, but {}; convert it to PNG", kRefusal, format->name);
  if (format->is_read_by_caffe) throw UnsupportedPicture(message);
  throw Error(message);
}

// ITU-R 601's weights, in OpenCV's fixed point.
uint8_t brightness(const uint8_t* bgr, GreyRounding rounding) {
  if (rounding == GreyRounding::cvt_color) {
    return static_cast<uint8_t>((3735 * bgr[0] + 19235 * bgr[1] + 9798 * bgr[2] + (1 << 14)) >> 15);
  }
  return static_cast<uint8_t>((1868 * bgr[0] + 9617 * bgr[1] + 4899 * bgr[2] + (1 << 13)) >> 14);
}

}  // namespace

Picture with_channels(Picture picture, int channels, GreyRounding rounding) {
  if (picture.channels == channels) return picture;
  std::vector<uint8_t> pixels(picture.pixels.size() / picture.channels * channels);
  const uint8_t* from = picture.pixels.data();
  for (auto to = pixels.begin(); to != pixels.end(); to += channels) {
    if (picture.channels == 1) {
      std::fill_n(to, channels, *from);
    } else if (channels == 1) {
      *to = brightness(from, rounding);
    } else {
      std::copy_n(from, channels, to);
    }
    from += picture.channels;
  }
  picture.channels = channels;
  picture.pixels = std::move(pixels);
  return picture;
}

Picture black_picture(int channels, int64_t height, int64_t width) {
  if (height < 1 || width < 1 || height > kMostPixels / width) {
    fail("a picture must have between 1 and {} pixels, and this one has {}x{}", kMostPixels, width,
         height);
  }
  return {channels,
          static_cast<int>(height),
          static_cast<int>(width),
          std::vector<uint8_t>(channels * height * width),
          {}};
}

bool is_picture(std::string_view bytes) {
  return find_by_signature(kDecoders, bytes) != nullptr ||
         find_by_signature(kOtherFormats, bytes) != nullptr;
}

Picture decode_picture(std::string_view bytes, Colors colors) {
  const Decoder* decoder = find_by_signature(kDecoders, bytes);
  if (decoder == nullptr) refuse_format(bytes);
  Picture picture = decoder->decode(bytes, colors);
  if (colors == Colors::as_stored) return picture;
  return with_channels(std::move(picture), colors == Colors::grey ? 1 : 3);
}

Picture read_picture(const std::filesystem::path& path, Colors colors) {
  const std::string bytes = read_user_file(path);
  Picture picture;
  try {
    picture = decode_picture(bytes, colors);
  } catch (const UnsupportedPicture& error) {
    fail<UnsupportedPicture>("cannot read \"{}\": {}", path.string(), error.what());
  } catch (const Error& error) {
    fail("cannot read \"{}\": {}", path.string(), error.what());
  }
  if (!picture.flaw.empty()) {
    warn(fmt::format("\"{}\" is damaged ({}); using what could be read", path.string(),
                     picture.flaw));
  }
  return picture;
}

Record to_record(const Picture& picture, int label) {
  const size_t area = static_cast<size_t>(picture.height) * picture.width;
  const size_t channels = picture.channels;
  std::string planes(picture.pixels.size(), '\0');
  for (size_t channel = 0; channel < channels; ++channel) {
    const uint8_t* from = picture.pixels.data() + channel;
    char* to = planes.data() + channel * area;
    for (size_t i = 0; i < area; ++i) to[i] = static_cast<char>(from[i * channels]);
  }
  return {picture.channels, picture.height, picture.width, std::move(planes), {}, label};
}

}  // namespace anygpu::data
