// The decoder of each format. It may give other channels than `colors` asks for.
#pragma once

#include <string_view>

#include "data/formats/image.h"

namespace anygpu::data {

Image decode_jpeg(std::string_view bytes, Colors colors);
Image decode_png(std::string_view bytes, Colors colors);
Image decode_tiff(std::string_view bytes, Colors colors);
Image decode_webp(std::string_view bytes, Colors colors);
Image decode_bmp(std::string_view bytes, Colors colors);
Image decode_netpbm(std::string_view bytes, Colors colors);

// Rotates and mirrors an image by one of the orientations 1 to 8 that TIFF and Exif share.
Image apply_orientation(Image image, uint32_t orientation);

// Likewise, by the orientation that its Exif data give.
Image apply_exif_orientation(Image image, std::string_view exif);

}  // namespace anygpu::data
