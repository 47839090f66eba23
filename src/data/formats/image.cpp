#include "data/formats/image.h"

#include <algorithm>
#include <array>

#include "data/formats/images/decoders.h"
#include "data/formats/user_files.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::data {
namespace {

using namespace std::string_view_literals;

struct Decoder {
  std::string_view signature;
  Image (*decode)(std::string_view bytes, Colors colors);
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
  if (format->is_read_by_caffe) throw UnsupportedImage(message);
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

Image with_channels(Image image, int channels, GreyRounding rounding) {
  if (image.channels == channels) return image;
  std::vector<uint8_t> pixels(image.pixels.size() / image.channels * channels);
  const uint8_t* from = image.pixels.data();
  for (auto to = pixels.begin(); to != pixels.end(); to += channels) {
    if (image.channels == 1) {
      std::fill_n(to, channels, *from);
    } else if (channels == 1) {
      *to = brightness(from, rounding);
    } else {
      std::copy_n(from, channels, to);
    }
    from += image.channels;
  }
  image.channels = channels;
  image.pixels = std::move(pixels);
  return image;
}

Image allocate_image(int channels, int64_t height, int64_t width) {
  if (height < 1 || width < 1 || height > kMaxPixels / width) {
    fail("an image must have between 1 and {} pixels, and this one has {}x{}", kMaxPixels, width,
         height);
  }
  return {channels,
          static_cast<int>(height),
          static_cast<int>(width),
          std::vector<uint8_t>(channels * height * width),
          {}};
}

bool is_image(std::string_view bytes) {
  return find_by_signature(kDecoders, bytes) != nullptr ||
         find_by_signature(kOtherFormats, bytes) != nullptr;
}

Image decode_image(std::string_view bytes, Colors colors) {
  const Decoder* decoder = find_by_signature(kDecoders, bytes);
  if (decoder == nullptr) refuse_format(bytes);
  Image image = decoder->decode(bytes, colors);
  if (colors == Colors::as_stored) return image;
  return with_channels(std::move(image), colors == Colors::grey ? 1 : 3);
}

Image read_image(const std::filesystem::path& path, Colors colors) {
  const std::string bytes = read_user_file(path);
  Image image;
  try {
    image = decode_image(bytes, colors);
  } catch (const UnsupportedImage& error) {
    fail<UnsupportedImage>("cannot read \"{}\": {}", path.string(), error.what());
  } catch (const Error& error) {
    fail("cannot read \"{}\": {}", path.string(), error.what());
  }
  if (!image.damage.empty()) {
    warn(fmt::format("\"{}\" is damaged ({}); using what could be read", path.string(),
                     image.damage));
  }
  return image;
}

Record to_record(const Image& image, int label) {
  const size_t area = static_cast<size_t>(image.height) * image.width;
  const size_t channels = image.channels;
  std::string planes(image.pixels.size(), '\0');
  for (size_t channel = 0; channel < channels; ++channel) {
    const uint8_t* from = image.pixels.data() + channel;
    char* to = planes.data() + channel * area;
    for (size_t i = 0; i < area; ++i) to[i] = static_cast<char>(from[i * channels]);
  }
  return {image.channels, image.height, image.width, std::move(planes), {}, label};
}

}  // namespace anygpu::data
