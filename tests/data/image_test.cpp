#include "data/formats/image.h"

#include <cstdio>

#include <jpeglib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "samples.h"

namespace anygpu::data {
namespace {

using namespace std::string_literals;
using Pixels = std::vector<uint8_t>;

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string little_endian(const std::vector<uint32_t>& numbers) {
  std::string bytes;
  for (const uint32_t number : numbers) {
    const std::string digits = big_endian(number);
    bytes.append(digits.rbegin(), digits.rend());
  }
  return bytes;
}

std::string png_chunk(const std::string& name, const std::string& content) {
  const std::string body = name + content;
  return big_endian(content.size()) + body +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

// Two pixels, side by side.
std::string png_file(char depth, char type, const std::string& row, const std::string& more = "") {
  const std::string unfiltered = '\0' + row;
  std::string packed(100, '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(unfiltered.data()), unfiltered.size());
  return "\x89PNG\r\n\x1a\n" +
         png_chunk("IHDR", big_endian(2) + big_endian(1) + depth + type + "\0\0\0"s) + more +
         png_chunk("IDAT", packed.substr(0, size)) + png_chunk("IEND", "");
}

// Progressive, with one pixel.
std::string cmyk_jpeg(Pixels inks) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  Pixels bytes(4096);
  uint8_t* start = bytes.data();
  unsigned long size = bytes.size();
  jpeg_mem_dest(&jpeg, &start, &size);
  jpeg.image_width = jpeg.image_height = 1;
  jpeg.input_components = 4;
  jpeg.in_color_space = JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  JSAMPROW row = inks.data();
  jpeg_write_scanlines(&jpeg, &row, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return {start, start + size};
}

std::string bmp_file(uint32_t bits, int height, const std::string& palette,
                     const std::string& rows) {
  const auto colors = static_cast<uint32_t>(palette.size() / 4);
  return "BM" +
         little_endian({0, 0, 54 + 4 * colors, 40, 2, static_cast<uint32_t>(height),
                        1 + (bits << 16), 0, 0, 0, 0, colors, 0}) +
         palette + rows;
}

Image gradient(int channels, int height, int width) {
  Image image = allocate_image(channels, height, width);
  for (int y = 0; y < height; ++y) {
    for (int i = 0; i < width * channels; ++i) {
      image.row(y)[i] = static_cast<uint8_t>(y + i / channels + 60 * (i % channels));
    }
  }
  return image;
}

Pixels pixels_of(const std::string& file, Colors colors = Colors::bgr) {
  return decode_image(file, colors).pixels;
}

TEST(Png, EveryKindOfSampleBecomesBytes) {
  EXPECT_EQ(pixels_of(png_file(8, 2, "\1\2\3\4\5\6")), (Pixels{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(pixels_of(png_file(8, 0, "\1\2")), (Pixels{1, 1, 1, 2, 2, 2}));
  EXPECT_EQ(pixels_of(png_file(2, 0, "\x70"), Colors::grey), (Pixels{85, 255}));
  EXPECT_EQ(pixels_of(png_file(16, 0, "\1\xff\2\1"), Colors::as_stored), (Pixels{1, 2}));
  EXPECT_EQ(pixels_of(png_file(1, 3, "\x80", png_chunk("PLTE", "\1\2\3\4\5\6"))),
            (Pixels{6, 5, 4, 3, 2, 1}));
  EXPECT_EQ(pixels_of(png_file(8, 2, "\xc8\0\0\0\0\xc8"s), Colors::grey), (Pixels{59, 22}));
}

TEST(Png, TransparencyIsKeptOnlyAsStored) {
  const std::string file = png_file(8, 6, "\1\2\3\4\5\6\7\10");
  EXPECT_EQ(pixels_of(file), (Pixels{3, 2, 1, 7, 6, 5}));
  EXPECT_EQ(pixels_of(file, Colors::as_stored), (Pixels{3, 2, 1, 4, 7, 6, 5, 8}));
  EXPECT_EQ(pixels_of(png_file(8, 4, "\1\2\3\4"), Colors::as_stored),
            (Pixels{1, 1, 1, 2, 3, 3, 3, 4}));
}

TEST(Png, APhotoIsTurnedUpright) {
  const std::string exif = png_chunk("eXIf", exif_with_orientation(8));
  const std::string plain = png_file(8, 0, "\1\2");
  for (const std::string& file :
       {png_file(8, 0, "\1\2", exif), std::string(plain).insert(plain.size() - 12, exif)}) {
    EXPECT_EQ(pixels_of(file, Colors::grey), (Pixels{2, 1}));
    EXPECT_EQ(decode_image(file, Colors::bgr).height, 2);
    EXPECT_EQ(pixels_of(file, Colors::as_stored), (Pixels{1, 2}));
  }
}

enum TiffTag : uint16_t {
  kBits = 258,
  kCompression = 259,
  kPhotometric = 262,
  kOrientation = 274,
  kSamples = 277,
  kTileWidth = 322,
  kTileHeight = 323,
  kExtraSample = 338,
};

TEST(Tiff, EveryKindOfSampleBecomesBytes) {
  const auto stored = [](const std::string& samples, const std::map<uint16_t, uint16_t>& tags) {
    return pixels_of(tiff_file(1, 2, samples, tags), Colors::as_stored);
  };
  EXPECT_EQ(stored("\1\2", {}), (Pixels{1, 2}));
  EXPECT_EQ(stored("\1\2", {{kPhotometric, 0}}), (Pixels{254, 253}));
  EXPECT_EQ(stored("\x40", {{kBits, 1}}), (Pixels{0, 255}));
  EXPECT_EQ(stored("\xff\1\1\2", {{kBits, 16}}), (Pixels{1, 2}));
  EXPECT_EQ(stored("\1\2\3\4\5\6", {{kPhotometric, 2}, {kSamples, 3}}), (Pixels{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(stored("\1\1\2\2\3\3\4\4\5\5\6\6", {{kPhotometric, 2}, {kSamples, 3}, {kBits, 16}}),
            (Pixels{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(stored("\xff\7", {{kCompression, 32773}}), (Pixels{7, 7}));
  EXPECT_EQ(pixels_of(tiff_file(1, 1, "\7")), (Pixels{7, 7, 7}));
}

TEST(Tiff, ATileMayReachBeyondTheEdges) {
  std::string tile;
  for (int i = 0; i < 256; ++i) tile += {'\0', static_cast<char>(i)};
  EXPECT_EQ(pixels_of(tiff_file(2, 3, tile, {{kBits, 16}, {kTileWidth, 16}, {kTileHeight, 16}}),
                      Colors::grey),
            (Pixels{0, 1, 2, 16, 17, 18}));
}

TEST(Tiff, OpacityDarkensAsInOpenCv) {
  const std::string file =
      tiff_file(1, 1, "\x14\x28\x3c\x80", {{kPhotometric, 2}, {kSamples, 4}, {kExtraSample, 2}});
  EXPECT_EQ(pixels_of(file), (Pixels{30, 20, 10}));
  EXPECT_EQ(pixels_of(file, Colors::as_stored), (Pixels{30, 20, 10, 128}));
}

TEST(Tiff, IsAlwaysTurnedUpright) {
  const std::vector<Pixels> apply_exif_orientation = {
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (uint16_t orientation = 1; orientation <= 8; ++orientation) {
    const std::string file = tiff_file(2, 3, "\1\2\3\4\5\6", {{kOrientation, orientation}});
    EXPECT_EQ(pixels_of(file, Colors::grey), apply_exif_orientation[orientation - 1]);
    EXPECT_EQ(pixels_of(file, Colors::as_stored), apply_exif_orientation[orientation - 1]);
  }
}

TEST(WebP, TransparencyIsKeptOnlyAsStored) {
  EXPECT_EQ(pixels_of(transparent_webp_file()), (Pixels{3, 2, 1, 7, 6, 5}));
  EXPECT_EQ(pixels_of(transparent_webp_file(), Colors::grey), (Pixels{2, 6}));
  EXPECT_EQ(pixels_of(transparent_webp_file(), Colors::as_stored),
            (Pixels{3, 2, 1, 4, 7, 6, 5, 8}));
}

TEST(WebP, ALossyOneGivesOpenCvsValues) {
  const std::string file =
      "RIFF\x40\0\0\0WEBPVP8 \x34\0\0\0\x30\x02\x00\x9d\x01\x2a\x02\x00\x01\x00\x00\xc0\x12\x25\xa0"
      "\x02\x74\xba\x01\xf8\x01\xfa\x00\x04\xa1\x00\x00\xfe\xe3\x35\xff\x67\xff\x4d\x93\xc5\x5e\x33"
      "\xff\xa8\xd9\xff\xe2\x40\x7d\x58\xeb\xff\x84\x08\x00\x00"s;
  EXPECT_EQ(pixels_of(file, Colors::as_stored), (Pixels{4, 106, 196, 4, 106, 196}));
}

TEST(WebP, APhotoIsTurnedUpright) {
  const std::string file = transparent_webp_file(exif_with_orientation(8));
  EXPECT_EQ(pixels_of(file, Colors::grey), (Pixels{6, 2}));
  EXPECT_EQ(decode_image(file, Colors::bgr).height, 2);
  EXPECT_EQ(decode_image(file, Colors::as_stored).height, 1);
}

TEST(Encoding, PngIsExactAndJpegIsClose) {
  for (const int channels : {1, 3}) {
    const Image image = gradient(channels, 21, 34);
    EXPECT_EQ(pixels_of(encode_png(image), Colors::as_stored), image.pixels);
    const Image copy = decode_image(encode_jpeg(image), Colors::as_stored);
    ASSERT_EQ(copy.row_bytes(), image.row_bytes());
    ASSERT_EQ(copy.height, image.height);
    for (size_t i = 0; i < copy.pixels.size(); ++i) ASSERT_NEAR(copy.pixels[i], image.pixels[i], 3);
  }
}

TEST(Jpeg, InksBecomeColors) {
  EXPECT_EQ(pixels_of(cmyk_jpeg({255, 127, 0, 200})), (Pixels{1, 100, 200}));
  EXPECT_EQ(pixels_of(cmyk_jpeg({255, 127, 0, 200}), Colors::grey), (Pixels{119}));
}

TEST(Jpeg, APhotoIsTurnedUpright) {
  const std::string plain = encode_jpeg({1, 2, 3, {0, 50, 100, 150, 200, 250}, {}});
  const Pixels stored = pixels_of(plain, Colors::grey);
  const std::vector<std::vector<int>> orders = {
      {0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0}, {3, 4, 5, 0, 1, 2},
      {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2}, {5, 2, 4, 1, 3, 0}, {2, 5, 1, 4, 0, 3}};
  for (uint32_t orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = "\xff\xe1\0\x1e"s + "Exif\0\0II*\0\10\0\0\0\1\0"s +
                             little_endian({0x30112, 1, orientation});
    const std::string file = std::string(plain).insert(2, exif);
    Pixels expected;
    for (const int index : orders[orientation - 1]) expected.push_back(stored[index]);
    EXPECT_EQ(pixels_of(file, Colors::grey), expected) << orientation;
    EXPECT_EQ(decode_image(file, Colors::bgr).width, orientation < 5 ? 3 : 2);
    EXPECT_EQ(pixels_of(file, Colors::as_stored), stored);
  }
}

TEST(Jpeg, AMissingEndIsAFlaw) {
  const std::string file = encode_jpeg(gradient(3, 64, 64));
  EXPECT_EQ(decode_image(file, Colors::bgr).damage, "");
  EXPECT_EQ(decode_image(file.substr(0, file.size() - 40), Colors::bgr).damage,
            "Premature end of JPEG file");
  EXPECT_TRUE(decode_image(file.substr(0, file.size() - 40), Colors::bgr).is_truncated);
  EXPECT_FALSE(decode_image(file.substr(0, file.size() - 2), Colors::bgr).is_truncated);
}

TEST(Jpeg, TooManyPixelsAreRefused) {
  std::string file = encode_jpeg(gradient(3, 8, 8));
  const size_t frame_header = file.find("\xff\xc0");
  file.replace(frame_header + 5, 4, "\xea\x60\xea\x60");
  EXPECT_TRUE(fails_with("this one has 60000x60000", [&] { decode_image(file, Colors::bgr); }));
}

TEST(Bmp, RowsArePaddedAndUsuallyUpsideDown) {
  EXPECT_EQ(pixels_of(bmp_file(24, 2, "", "\1\2\3\4\5\6..\7\7\7\10\10\10..")),
            (Pixels{7, 7, 7, 8, 8, 8, 1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(pixels_of(bmp_file(4, -2, "\1\1\1.\5\5\5.", "\x10...\x11..."), Colors::as_stored),
            (Pixels{5, 1, 5, 5}));
  EXPECT_TRUE(fails_with("convert it to PNG", [] { pixels_of(bmp_file(16, 1, "", "....")); }));
}

TEST(Netpbm, TextAndBytes) {
  EXPECT_EQ(pixels_of("P6\n# note\n1 1\n255\n\1\2\3"), (Pixels{3, 2, 1}));
  EXPECT_EQ(pixels_of("P5 2 1 65535\n\1\2\3\4", Colors::grey), (Pixels{1, 3}));
  EXPECT_EQ(pixels_of("P2 2 1 15\n3 15", Colors::grey), (Pixels{51, 255}));
}

TEST(Resize, GivesOpenCvsValues) {
  Image image = allocate_image(1, 3, 5);
  for (int i = 0; i < 15; ++i) image.pixels[i] = static_cast<uint8_t>(i * i * 7);
  EXPECT_EQ(resized(image, 2, 3).pixels, (Pixels{52, 43, 97, 164, 202, 111}));
  EXPECT_EQ(resized(image, 4, 7).pixels,
            (Pixels{0,   4,   13,  28,  53,  84,  112, 109, 138, 133, 65,  121, 115, 76,
                    180, 184, 175, 144, 170, 132, 69,  188, 126, 125, 240, 182, 130, 92}));
}

TEST(Image, ARecordHoldsPlanes) {
  const Record record = to_record({3, 1, 2, {1, 2, 3, 4, 5, 6}, {}}, 7);
  EXPECT_EQ(record.bytes, "\1\4\2\5\3\6");
  EXPECT_EQ(record.width, 2);
  EXPECT_EQ(record.label, 7);
}

class ImageFile : public FolderTest {};

TEST_F(ImageFile, DamageIsAnErrorThatNamesTheFile) {
  const std::string png = encode_png(gradient(3, 8, 8));
  for (const auto& [bytes, reason] : std::vector<std::pair<std::string, std::string>>{
           {"GIF89a", "it is not a JPEG, PNG"},
           {"\x76\x2f\x31\x01",
            "it is not a JPEG, PNG, TIFF, WebP, BMP, PGM or PPM image, but OpenEXR"},
           {"II*\0\x08\0\0\0"s, "TIFF: it is damaged or cut short"},
           {tiff_file(2, 2, "abc"), "TIFF: it is damaged or cut short"},
           {tiff_file(1, 1, "abcd", {{kBits, 32}}), "TIFF: "},
           {tiff_file(60000, 60000, "a", {{kCompression, 32773}}), "an image must have between"},
           {transparent_webp_file().substr(0, 40), "WebP: it is damaged or cut short"},
           {png.substr(0, 50), "PNG: it is cut short"},
           {"\xff\xd8\xff\xd9", "JPEG: "},
           {bmp_file(24, 2, "", "short"), "BMP: it is cut short"},
           {"P5 2 2 255\n.", "PGM or PPM: it is cut short"},
           {"P5 99999 99999 255\n.", "PGM or PPM: it is cut short"},
           {"P5 0 2 255\n.", "an image must have between 1 and"}}) {
    const auto path = write("bad", bytes);
    EXPECT_TRUE(fails_with("bad\": " + reason, [&] { read_image(path, Colors::bgr); }));
  }
}

}  // namespace
}  // namespace anygpu::data
