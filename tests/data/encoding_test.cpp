#include "support/encoding.h"

#include "samples.h"
#include "support/hash.h"

namespace anygpu::data {
namespace {

using namespace std::string_literals;

TEST(DecodeText, ReadsUtf16WithAndWithoutAMark) {
  for (const std::string& bytes :
       {"\xff\xfe\xe9\0\n\0\x3d\xd8\0\xde"s, "\xe9\0\n\0\x3d\xd8\0\xde"s,
        "\xfe\xff\0\xe9\0\n\xd8\x3d\xde\0"s, "\0\xe9\0\n\xd8\x3d\xde\0"s}) {
    EXPECT_EQ(decode_text(bytes), "é\n😀");
  }
  EXPECT_TRUE(fails_with("not valid Unicode", [] { decode_text("\xff\xfe\x3d\xd8x\0"s); }));
}

TEST(DecodeText, KeepsOtherBytesAndUnifiesLineEnds) {
  for (const std::string& text : {""s, "a"s, "a\n"s, "caf\xe9\n"s, "some\0more"s}) {
    EXPECT_EQ(decode_text(text), text);
    EXPECT_EQ(decode_text("\xef\xbb\xbf" + text), text);
  }
  EXPECT_EQ(decode_text("a\r\nb\rc\r\r\n\n"), "a\nb\nc\n\n\n");
}

TEST(ContentHash, IsXxh128) {
  EXPECT_EQ(content_hash(""), "99aa06d3014798d86001c324468d497f");
}

}  // namespace
}  // namespace anygpu::data
