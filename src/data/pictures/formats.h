// The decoder of each format. It may give other channels than `colors` asks for.
#pragma once

#include <string_view>

#include "data/picture.h"

namespace anygpu::data {

Picture decode_jpeg(std::string_view bytes, Colors colors);
Picture decode_png(std::string_view bytes, Colors colors);
Picture decode_tiff(std::string_view bytes, Colors colors);
Picture decode_webp(std::string_view bytes, Colors colors);
Picture decode_bmp(std::string_view bytes, Colors colors);
Picture decode_netpbm(std::string_view bytes, Colors colors);

// Turns and mirrors a photo by one of the orientations 1 to 8, which TIFF and Exif share.
Picture turned(Picture picture, uint32_t orientation);

// Likewise, by the orientation that its Exif data give.
Picture upright(Picture picture, std::string_view exif);

}  // namespace anygpu::data
