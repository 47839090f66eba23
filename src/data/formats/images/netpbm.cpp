// PGM and PPM, as text or as bytes.
#include <algorithm>
#include <charconv>

#include "data/formats/images/decoders.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

// Takes the next number, with the comments before it and the space after it.
int take_number(std::string_view& text) {
  const auto skip_to = [&](size_t at) { text.remove_prefix(std::min(at, text.size())); };
  skip_to(text.find_first_not_of(" \t\r\n"));
  while (text.starts_with('#')) {
    skip_to(text.find_first_of("\r\n"));
    skip_to(text.find_first_not_of(" \t\r\n"));
  }
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || value < 0) fail("PGM or PPM: it is damaged or cut short");
  skip_to(end - text.data() + 1);
  return value;
}

}  // namespace

Image decode_netpbm(std::string_view bytes, Colors /*colors*/) {
  const bool is_text = bytes[1] == '2' || bytes[1] == '3';
  const int channels = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
  bytes.remove_prefix(2);
  const int width = take_number(bytes);
  const int height = take_number(bytes);
  const int white = take_number(bytes);
  if (white < 1 || white > 0xffff) fail("PGM or PPM: {} cannot be its largest value", white);
  const size_t sample_bytes = white > 255 && !is_text ? 2 : 1;  // at least
  if (bytes.size() / sample_bytes / channels < static_cast<uint64_t>(height) * width) {
    fail("PGM or PPM: it is cut short");
  }
  Image image = allocate_image(channels, height, width);
  // Like OpenCV, this stretches only shallow samples in text to the full range.
  const auto sample = [&](size_t i) -> int {
    if (!is_text) return bytes[i * sample_bytes];
    const int value = std::min(take_number(bytes), white);
    return white > 255 ? value >> 8 : value * 255 / white;
  };
  for (size_t i = 0; i < image.pixels.size(); i += channels) {
    for (int c = 0; c < channels; ++c) {
      image.pixels[i + channels - 1 - c] = static_cast<uint8_t>(sample(i + c));
    }
  }
  return image;
}

}  // namespace anygpu::data
