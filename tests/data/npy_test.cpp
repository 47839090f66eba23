#include "data/formats/npy.h"

#include <cmath>

#include "samples.h"

namespace anygpu::data {
namespace {

using namespace std::string_literals;
using Values = std::vector<float>;
using Sizes = std::vector<int64_t>;

std::string npy(const std::string& type, const std::string& shape, const std::string& elements,
                const std::string& fortran = "False") {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

float one(const std::string& type, const std::string& bytes) {
  return decode_npy(npy("'" + type + "'", "()", bytes)).values.at(0);
}

TEST(Npy, ReadsEveryNumericTypeInBothByteOrders) {
  for (const auto& [type, bytes, value] : std::vector<std::tuple<std::string, std::string, float>>{
           {"b1", "\1", 1},
           {"i1", "\xFE", -2},
           {"u1", "\xFE", 254},
           {"i2", "\xFF\x00"s, -256},
           {"u2", "\xFF\x00"s, 65280},
           {"i4", "\xFF\xFF\xFF\xFD", -3},
           {"u4", "\x80\0\0\0"s, 0x1p31F},
           {"i8", "\xFF\0\0\0\0\0\0\0"s, -0x1p56F},
           {"u8", "\x80\0\0\0\0\0\0\0"s, 0x1p63F},
           {"f2", "\xC1\x00"s, -2.5},
           {"f2", "\x00\x03"s, 0x3p-24F},
           {"f2", "\x7C\x00"s, INFINITY},
           {"f4", "\x3F\xC0\0\0"s, 1.5},
           {"f8", "\xBF\xD0\0\0\0\0\0\0"s, -0.25}}) {
    EXPECT_EQ(one(">" + type, bytes), value) << type;
    EXPECT_EQ(one("<" + type, {bytes.rbegin(), bytes.rend()}), value) << type;
  }
  EXPECT_TRUE(std::isnan(one(">f2", "\x7E\x01")));
  const long double wide = -7.25L;
  EXPECT_EQ(one("=f" + std::to_string(sizeof(wide)),
                {reinterpret_cast<const char*>(&wide), sizeof(wide)}),
            -7.25F);
}

TEST(Npy, TurnsFortranOrderIntoRows) {
  const Array array =
      decode_npy(npy("'|u1'", "(2L, 3L, 2L)", "\0\6\2\10\4\12\1\7\3\11\5\13"s, "True"));
  EXPECT_EQ(array.shape, (Sizes{2, 3, 2}));
  EXPECT_EQ(array.values, (Values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST(Npy, ReadsTheLongerHeaderOfVersion2) {
  std::string bytes = npy("'|u1'", "(1,)", "\7");
  bytes[6] = 2;
  bytes.insert(10, 2, '\0');
  EXPECT_EQ(decode_npy(bytes).values, Values{7});
}

TEST(Npy, WritesAlignedFilesThatItReadsBack) {
  for (const Array& array : {Array{{}, {3}}, Array{{2}, {1, -2}}, Array{{1, 2, 1}, {0.5, 4}}}) {
    const std::string bytes = encode_npy(array);
    EXPECT_EQ((bytes.size() - sizeof(float) * array.values.size()) % 64, 0U);
    EXPECT_EQ(decode_npy(bytes).shape, array.shape);
    EXPECT_EQ(decode_npy(bytes).values, array.values);
  }
}

TEST(Npy, RefusesWhatIsNotAWholeArrayOfNumbers) {
  for (const auto& [message, bytes] : std::vector<std::pair<std::string, std::string>>{
           {"\"<c8\"", npy("'<c8'", "()", "12345678")},
           {"\"|O\"", npy("'|O'", "()", "")},
           {"records", npy("[('a', '<f4')]", "()", "1234")},
           {"dimension of -1", npy("'|u1'", "(-1,)", "")},
           {"cut short", npy("'|u1'", "(2000000000, 2000000000, 2000000000)", "1")},
           {"not a .npy file", "PK"}}) {
    EXPECT_TRUE(fails_with(message, [file = bytes] { decode_npy(file); }));
  }
  const std::string whole = npy("'<i2'", "(2,)", "1234");
  for (size_t size = 6; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with("cut short", [&] { decode_npy(whole.substr(0, size)); }));
  }
}

}  // namespace
}  // namespace anygpu::data
