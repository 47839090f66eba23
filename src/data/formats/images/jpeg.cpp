#include <array>
#include <csetjmp>
#include <cstdio>

#include <jpeglib.h>
// This must come after jpeglib.h.
#include <jerror.h>

#include "data/formats/images/decoders.h"
#include "support/error.h"
#include "support/non_copyable.h"

namespace anygpu::data {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int kQuality = 95;

// Owns one of libjpeg's two kinds of state, and turns its errors into exceptions.
template <typename State>
class JpegCodec : NonCopyable {
 public:
  JpegCodec() {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.output_message = [](j_common_ptr common) {
      common->err->format_message(common, of(common).message_.data());
    };
    errors_.emit_message = [](j_common_ptr common, int level) {
      if (level < 0) of(common).note_warning(common);
    };
    errors_.error_exit = [](j_common_ptr common) {
      common->err->output_message(common);
      std::longjmp(of(common).return_point_, 1);
    };
  }
  ~JpegCodec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }

  // An error jumps out of `calls`, which must therefore hold nothing with a destructor.
  template <typename Calls>
  void run(const Calls& calls) {
    if (setjmp(return_point_) != 0) fail("JPEG: {}", message_.data());
    calls();
  }

  std::string warning() const { return message_.data(); }

  // A file that lacks only its last marker still has all its pixels.
  bool is_truncated() const { return has_met_end_ && lacks_pixels_; }

  State state{};

 private:
  static JpegCodec& of(j_common_ptr common) {
    return *static_cast<JpegCodec*>(common->client_data);
  }

  void note_warning(j_common_ptr common) {
    if (errors_.num_warnings++ == 0) errors_.output_message(common);
    has_met_end_ |= errors_.msg_code == JWRN_JPEG_EOF;
    lacks_pixels_ |= errors_.msg_code == JWRN_HIT_MARKER;
  }

  jpeg_error_mgr errors_{};
  std::jmp_buf return_point_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  bool has_met_end_ = false;
  bool lacks_pixels_ = false;
};

void swap_red_and_blue(Image& image) {
  if (image.channels != 3) return;
  for (auto pixel = image.pixels.begin(); pixel != image.pixels.end(); pixel += 3) {
    std::swap(pixel[0], pixel[2]);
  }
}

// Adobe's programs store CMYK inverted, and others follow them.
Image cmyk_to_rgb(const Image& cmyk) {
  Image rgb = allocate_image(3, cmyk.height, cmyk.width);
  const uint8_t* inks = cmyk.pixels.data();
  for (auto pixel = rgb.pixels.begin(); pixel != rgb.pixels.end(); pixel += 3, inks += 4) {
    for (int c = 0; c < 3; ++c) {
      pixel[c] = static_cast<uint8_t>(inks[3] - (((255 - inks[c]) * inks[3]) >> 8));
    }
  }
  return rgb;
}

}  // namespace

Image decode_jpeg(std::string_view bytes, Colors colors) {
  JpegCodec<jpeg_decompress_struct> codec;
  jpeg_decompress_struct& jpeg = codec.state;
  codec.run([&] {
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg, kExifMarker, 0xffff);
    jpeg_read_header(&jpeg, TRUE);
    if (colors == Colors::grey && jpeg.num_components == 3) jpeg.out_color_space = JCS_GRAYSCALE;
    jpeg_calc_output_dimensions(&jpeg);
  });
  if (jpeg.out_color_space == JCS_UNKNOWN) fail("JPEG: it has {} channels", jpeg.num_components);
  Image image = allocate_image(jpeg.output_components, jpeg.output_height, jpeg.output_width);
  codec.run([&] {
    jpeg_start_decompress(&jpeg);
    for (int y = 0; y < image.height; ++y) {
      JSAMPROW row = image.row(y);
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
  });
  if (jpeg.out_color_space == JCS_CMYK) image = cmyk_to_rgb(image);
  swap_red_and_blue(image);
  image.damage = codec.warning();
  image.is_truncated = codec.is_truncated();
  const jpeg_marker_struct* exif = jpeg.marker_list;
  if (colors == Colors::as_stored || exif == nullptr) return image;
  return apply_exif_orientation(std::move(image),
                                {reinterpret_cast<const char*>(exif->data), exif->data_length});
}

std::string encode_jpeg(const Image& image) {
  Image rgb = image;
  swap_red_and_blue(rgb);
  JpegCodec<jpeg_compress_struct> codec;
  jpeg_compress_struct& jpeg = codec.state;

  // With room for the worst case, libjpeg allocates no other buffer.
  constexpr size_t kBlock = 16;
  constexpr size_t kHeaderBytes = 2048;
  std::string bytes(2 * (rgb.height + kBlock) * (rgb.width + kBlock) * 3 + kHeaderBytes, '\0');
  auto* start = reinterpret_cast<unsigned char*>(bytes.data());
  unsigned long size = bytes.size();
  codec.run([&] {
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &start, &size);
    jpeg.image_width = rgb.width;
    jpeg.image_height = rgb.height;
    jpeg.input_components = rgb.channels;
    jpeg.in_color_space = rgb.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, kQuality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < rgb.height; ++y) {
      JSAMPROW row = rgb.row(y);
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
  });
  return {reinterpret_cast<const char*>(start), size};
}

}  // namespace anygpu::data
