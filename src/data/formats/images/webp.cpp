#include <algorithm>
#include <memory>

#include <webp/demux.h>

#include "data/formats/images/decoders.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

void require(bool is_valid) {
  if (!is_valid) fail("WebP: it is damaged or cut short");
}

// Empty if there is none.
std::string exif_of(const WebPDemuxer* chunks) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &found) == 0) return {};
  std::string exif(found.chunk.bytes, found.chunk.bytes + found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return exif;
}

}  // namespace

// A still image is read as an animation of one frame, and an animation gives its first.
Image decode_webp(std::string_view bytes, Colors colors) {
  const WebPData file = {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  WebPBitstreamFeatures features;
  require(WebPGetFeatures(file.bytes, file.size, &features) == VP8_STATUS_OK);
  Image image = allocate_image(4, features.height, features.width);

  WebPAnimDecoderOptions options;
  require(WebPAnimDecoderOptionsInit(&options) != 0);
  options.color_mode = MODE_BGRA;
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&file, &options), WebPAnimDecoderDelete);
  uint8_t* frame = nullptr;
  int milliseconds = 0;
  require(decoder && WebPAnimDecoderGetNext(decoder.get(), &frame, &milliseconds) != 0);
  std::copy_n(frame, image.pixels.size(), image.pixels.begin());

  if (colors == Colors::grey) {
    image = with_channels(std::move(image), 1, GreyRounding::cvt_color);
  } else if (features.has_alpha == 0) {
    image = with_channels(std::move(image), 3);
  }
  if (colors == Colors::as_stored) return image;
  return apply_exif_orientation(std::move(image),
                                exif_of(WebPAnimDecoderGetDemuxer(decoder.get())));
}

}  // namespace anygpu::data
