// Like OpenCV, this lets libtiff turn every kind of sample into 8-bit RGBA. That multiplies colours
// by their opacity.
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <tiffio.h>

#include "data/formats/images/decoders.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::data {
namespace {

// TIFFRGBAImageBegin() needs this size.
using Message = std::array<char, 1024>;

// libtiff has one handler for all files.
thread_local Message first_error;

void keep_first_error(const char* /*module*/, const char* format, va_list arguments) {
  if (first_error[0] != '\0') return;
  static_cast<void>(std::vsnprintf(first_error.data(), first_error.size(), format, arguments));
}

[[noreturn]] void refuse_as_damaged() {
  fail("TIFF: it is damaged or cut short ({})", first_error.data());
}

// The file, as libtiff's callbacks see it.
struct Source {
  std::string_view bytes;
  uint64_t position = 0;

  static Source& of(thandle_t handle) { return *static_cast<Source*>(handle); }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t count) {
    auto& [bytes, position] = of(handle);
    if (position >= bytes.size()) return 0;
    const size_t copied = bytes.copy(static_cast<char*>(to), count, position);
    position += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    if (origin == SEEK_CUR) offset += of(handle).position;
    if (origin == SEEK_END) offset += size(handle);
    return of(handle).position = offset;
  }

  static toff_t size(thandle_t handle) { return of(handle).bytes.size(); }

  static int map(thandle_t handle, void** start, toff_t* count) {
    *start = const_cast<char*>(of(handle).bytes.data());
    *count = size(handle);
    return 1;
  }
};

using File = std::unique_ptr<TIFF, decltype(&TIFFClose)>;

File open_tiff(Source& source) {
  static std::once_flag once;
  std::call_once(once, [] {
    TIFFSetErrorHandler(keep_first_error);
    TIFFSetWarningHandler(nullptr);  // They are about unknown tags and the like.
  });
  first_error = {};
  File file(
      TIFFClientOpen(
          "file", "r", &source, Source::read,
          [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; }, Source::seek,
          [](thandle_t) { return 0; }, Source::size, Source::map, [](thandle_t, void*, toff_t) {}),
      TIFFClose);
  if (!file) refuse_as_damaged();
  first_error = {};  // A bad tag that libtiff can do without does no harm.
  return file;
}

// Returns 1 for an image without tiles. Tiles are decoded whole, however small the image is.
uint32_t tile_width(TIFF* file) {
  uint32_t width = 1;
  uint32_t height = 1;
  TIFFGetField(file, TIFFTAG_TILEWIDTH, &width);
  TIFFGetField(file, TIFFTAG_TILELENGTH, &height);
  if (width == 0 || uint64_t{width} * height > kMaxPixels) {
    fail("TIFF: its tiles have {}x{} pixels", width, height);
  }
  return width;
}

// Returns BGRA pixels in their stored orientation.
Image pixels_of(TIFFRGBAImage& rgba) {
  Image image = allocate_image(4, rgba.height, rgba.width);
  // libtiff can mirror an image but not turn it, so it is told to do neither.
  rgba.req_orientation = rgba.orientation;
  // It garbles some grey tiles that the right edge cuts, so it is asked for whole tiles.
  const int64_t width = round_up(rgba.width, tile_width(rgba.tif));
  if (width * rgba.height > kMaxPixels) fail("TIFF: its tiles have too many pixels");
  rgba.width = static_cast<uint32_t>(width);
  std::vector<uint32_t> words(width * rgba.height);
  if (TIFFRGBAImageGet(&rgba, words.data(), rgba.width, rgba.height) == 0 ||
      first_error[0] != '\0') {
    refuse_as_damaged();
  }
  uint8_t* to = image.pixels.data();
  for (int y = 0; y < image.height; ++y) {
    for (const uint32_t word : std::span(words).subspan(y * width, image.width)) {
      for (const uint32_t sample :
           {TIFFGetB(word), TIFFGetG(word), TIFFGetR(word), TIFFGetA(word)}) {
        *to++ = static_cast<uint8_t>(sample);
      }
    }
  }
  return image;
}

int stored_channels(const TIFFRGBAImage& rgba) {
  const bool is_grey =
      rgba.photometric == PHOTOMETRIC_MINISBLACK || rgba.photometric == PHOTOMETRIC_MINISWHITE;
  if (is_grey) return 1;
  return rgba.samplesperpixel >= 4 ? 4 : 3;
}

}  // namespace

Image decode_tiff(std::string_view bytes, Colors /*colors*/) {
  Source source = {bytes};
  const File file = open_tiff(source);
  TIFFRGBAImage rgba{};
  Message reason{};
  if (TIFFRGBAImageBegin(&rgba, file.get(), /*stop at an error*/ 1, reason.data()) == 0) {
    fail("TIFF: {}; convert it to PNG", reason.data());
  }
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> end(&rgba, TIFFRGBAImageEnd);
  // OpenCV turns a TIFF even when it reads it as stored.
  return apply_orientation(with_channels(pixels_of(rgba), stored_channels(rgba)), rgba.orientation);
}

}  // namespace anygpu::data
