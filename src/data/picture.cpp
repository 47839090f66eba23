#include "data/picture.h"

#include <algorithm>
#include <array>

#include "data/pictures/formats.h"
#include "data/user_files.h"
#include "support/error.h"
#include "support/warning.h"

namespace anygpu::data {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 28;

struct Format {
  std::string_view signature;
  Picture (*decode)(std::string_view bytes, Colors colors);
};

constexpr std::array<Format, 7> kFormats = {{
    {"\xff\xd8\xff", decode_jpeg},
    {"\x89PNG\r\n\x1a\n", decode_png},
    {"BM", decode_bmp},
    {"P2", decode_netpbm},
    {"P3", decode_netpbm},
    {"P5", decode_netpbm},
    {"P6", decode_netpbm},
}};

const Format* format_of(std::string_view bytes) {
  const auto found = std::ranges::find_if(
      kFormats, [&](const Format& format) { return bytes.starts_with(format.signature); });
  return found == kFormats.end() ? nullptr : &*found;
}

// ITU-R 601's weights, in OpenCV's fixed point.
uint8_t brightness(const uint8_t* bgr) {
  return static_cast<uint8_t>((1868 * bgr[0] + 9617 * bgr[1] + 4899 * bgr[2] + (1 << 13)) >> 14);
}

Picture with_channels(Picture picture, int channels) {
  if (picture.channels == channels) return picture;
  Picture result = black_picture(channels, picture.height, picture.width);
  result.flaw = picture.flaw;
  const uint8_t* from = picture.pixels.data();
  for (auto to = result.pixels.begin(); to != result.pixels.end(); to += channels) {
    if (picture.channels == 1) {
      std::fill_n(to, channels, *from);
    } else if (channels == 1) {
      *to = brightness(from);
    } else {
      std::copy_n(from, channels, to);
    }
    from += picture.channels;
  }
  return result;
}

}  // namespace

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
  return format_of(bytes) != nullptr;
}

Picture decode_picture(std::string_view bytes, Colors colors) {
  const Format* format = format_of(bytes);
  if (format == nullptr) fail("it is not a JPEG, PNG, BMP, PGM or PPM picture");
  Picture picture = format->decode(bytes, colors);
  if (colors == Colors::as_stored) return picture;
  return with_channels(std::move(picture), colors == Colors::grey ? 1 : 3);
}

Picture read_picture(const std::filesystem::path& path, Colors colors) {
  const std::string bytes = read_user_file(path);
  Picture picture = with_context(fmt::format("cannot read \"{}\"", path.string()),
                                 [&] { return decode_picture(bytes, colors); });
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
