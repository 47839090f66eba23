#include <algorithm>
#include <array>
#include <csetjmp>
#include <new>

#include <png.h>

#include "data/formats/images/decoders.h"
#include "support/error.h"
#include "support/non_copyable.h"

namespace anygpu::data {
namespace {

// Owns libpng's state for reading or for writing, and turns its errors into exceptions.
class PngCodec : NonCopyable {
 public:
  enum class Job : bool { read, write };

  explicit PngCodec(Job job)
      : png((job == Job::read ? png_create_read_struct : png_create_write_struct)(
            PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info(png_create_info_struct(png)),
        job_(job) {}

  ~PngCodec() {
    if (job_ == Job::read) png_destroy_read_struct(&png, &info, nullptr);
    if (job_ == Job::write) png_destroy_write_struct(&png, &info);
  }

  // An error jumps out of `calls`, which must therefore hold nothing with a destructor.
  template <typename Calls>
  void run(const Calls& calls) {
    if (info == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)) != 0) fail("PNG: {}", message_.data());
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  static void on_error(png_structp png, const char* text) {
    auto& message = static_cast<PngCodec*>(png_get_error_ptr(png))->message_;
    std::string_view(text).copy(message.data(), message.size() - 1);
    png_longjmp(png, 1);
  }

  // These are about colour profiles and the like, which are not used.
  static void on_warning(png_structp /*png*/, const char* /*text*/) {}

  Job job_;
  std::array<char, 200> message_{};
};

void take_bytes(png_structp png, png_bytep to, size_t count) {
  auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > unread.size()) png_error(png, "it is cut short");
  std::copy_n(unread.begin(), count, to);
  unread.remove_prefix(count);
}

void append_bytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), count);
}

void choose_conversions(png_structp png, png_infop info, Colors colors) {
  const int type = png_get_color_type(png, info);
  const bool has_colors = (type & PNG_COLOR_MASK_COLOR) != 0;
  png_set_strip_16(png);
  png_set_expand(png);
  if (colors != Colors::as_stored || type == PNG_COLOR_TYPE_GRAY) {
    png_set_strip_alpha(png);
  } else if (!has_colors) {
    png_set_gray_to_rgb(png);
  }
  if (colors == Colors::grey && has_colors) {
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  }
  png_set_bgr(png);
}

}  // namespace

Image decode_png(std::string_view bytes, Colors colors) {
  PngCodec codec(PngCodec::Job::read);
  png_structp png = codec.png;
  png_infop info = codec.info;
  int passes = 0;
  codec.run([&] {
    png_set_read_fn(png, &bytes, take_bytes);
    png_read_info(png, info);
    choose_conversions(png, info, colors);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  Image image = allocate_image(png_get_channels(png, info), png_get_image_height(png, info),
                               png_get_image_width(png, info));
  codec.run([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image.height; ++y) png_read_row(png, image.row(y), nullptr);
    }
  });
  if (colors == Colors::as_stored) return image;
  // The Exif data may follow the pixels, which are whole whatever comes after them.
  try {
    codec.run([&] { png_read_end(png, info); });
  } catch (const Error& error) {
    image.damage = error.what();
  }
  png_bytep exif = nullptr;
  png_uint_32 exif_bytes = 0;
  png_get_eXIf_1(png, info, &exif_bytes, &exif);
  return apply_exif_orientation(std::move(image),
                                {reinterpret_cast<const char*>(exif), exif_bytes});
}

std::string encode_png(const Image& image) {
  PngCodec codec(PngCodec::Job::write);
  png_structp png = codec.png;
  std::string bytes;
  codec.run([&] {
    png_set_write_fn(png, &bytes, append_bytes, [](png_structp /*png*/) {});
    png_set_IHDR(png, codec.info, image.width, image.height, 8,
                 image.channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, codec.info);
    png_set_bgr(png);
    for (int y = 0; y < image.height; ++y) png_write_row(png, image.row(y));
    png_write_end(png, nullptr);
  });
  return bytes;
}

}  // namespace anygpu::data
