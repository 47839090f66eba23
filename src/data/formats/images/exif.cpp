#include <algorithm>
#include <memory>

#include <libexif/exif-data.h>

#include "data/formats/images/decoders.h"

namespace anygpu::data {
namespace {

// Returns 1 to 8, where 1 is upright.
uint32_t orientation_in(std::string exif) {
  // libexif needs this header. A JPEG has it, and other formats may or may not.
  constexpr std::string_view kHeader("Exif\0\0", 6);
  if (!exif.starts_with(kHeader)) exif.insert(0, kHeader);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(exif.data()), exif.size()),
      exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < sizeof(ExifShort)) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

Image apply_orientation(Image image, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposes = orientation >= 5;
  const bool mirrors = orientation % 4 == 2 || orientation % 4 == 3;
  const bool flips = orientation % 4 == 3 || orientation % 4 == 0;
  const int channels = image.channels;
  Image result = transposes ? allocate_image(channels, image.width, image.height)
                            : allocate_image(channels, image.height, image.width);
  result.damage = image.damage;
  result.is_truncated = image.is_truncated;
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      int row = flips ? result.height - 1 - y : y;
      int column = mirrors ? result.width - 1 - x : x;
      if (transposes) std::swap(row, column);
      std::copy_n(image.row(row) + column * channels, channels, result.row(y) + x * channels);
    }
  }
  return result;
}

Image apply_exif_orientation(Image image, std::string_view exif) {
  return apply_orientation(std::move(image), exif.empty() ? 1 : orientation_in(std::string(exif)));
}

}  // namespace anygpu::data
