#include "data/formats/npy.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "data/formats/user_files.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::data {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr size_t kAlignment = 64;
constexpr bool kHostIsBigEndian = std::endian::native == std::endian::big;

uint64_t word_of(std::string_view bytes, bool is_big_endian) {
  uint64_t word = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    word = word << 8 | static_cast<uint8_t>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
  }
  return word;
}

float from_half(uint64_t bits) {
  using Limits = std::numeric_limits<float>;
  const int exponent = static_cast<int>(bits >> 10 & 0x1F);
  const auto fraction = static_cast<float>(bits & 0x3FF);
  float size = std::ldexp(fraction + (exponent > 0 ? 1024.0F : 0.0F), std::max(exponent, 1) - 25);
  if (exponent == 0x1F) size = fraction == 0 ? Limits::infinity() : Limits::quiet_NaN();
  return (bits & 0x8000) != 0 ? -size : size;
}

// As the header's 'descr' gives it: "<f4".
class ElementType {
 public:
  explicit ElementType(const std::string& text) {
    if (text.size() >= 3) {
      is_big_endian_ = text[0] == '>' || (text[0] == '=' && kHostIsBigEndian);
      kind_ = text[1];
      size_ = parse_count(text.substr(2)).value_or(0);
    }
    const bool is_word = std::has_single_bit(size_) && size_ <= sizeof(uint64_t);
    if (is_word && (kind_ == 'b' || kind_ == 'i' || kind_ == 'u')) return;
    if (kind_ == 'f' && ((is_word && size_ > 1) || is_long_double())) return;
    fail("its elements have the type \"{}\"; save booleans, integers or real floats", text);
  }

  size_t size() const { return size_; }

  float decode(std::string_view bytes) const {
    if (is_long_double()) return decode_long_double(std::string(bytes));
    const uint64_t word = word_of(bytes, is_big_endian_);
    if (kind_ == 'i') {
      const size_t unused = 8 * (sizeof(word) - size_);
      return static_cast<float>(static_cast<int64_t>(word << unused) >> unused);
    }
    if (kind_ != 'f') return static_cast<float>(word);
    if (size_ == sizeof(double)) return static_cast<float>(std::bit_cast<double>(word));
    if (size_ == sizeof(float)) return std::bit_cast<float>(static_cast<uint32_t>(word));
    return from_half(word);
  }

 private:
  // The file does not say which long double format it uses, so we assume the host's, as NumPy does.
  bool is_long_double() const { return size_ > sizeof(double) && size_ == sizeof(long double); }

  float decode_long_double(std::string bytes) const {
    if (is_big_endian_ != kHostIsBigEndian) std::ranges::reverse(bytes);
    long double value = 0;
    std::memcpy(&value, bytes.data(), sizeof(value));
    return static_cast<float>(value);
  }

  bool is_big_endian_ = false;
  char kind_ = 0;
  size_t size_ = 0;
};

// The header is a Python dictionary. Returns the rest of its text, starting at the value of `key`.
std::string value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail("its header lacks '{}'", key);
  return trimmed(header.substr(colon + 1));
}

ElementType type_in(std::string_view header) {
  const std::string value = value_of(header, "descr");
  if (value.empty() || value[0] == '[') fail("it holds records; save an array of numbers");
  return ElementType(value.substr(1, value.find(value[0], 1) - 1));
}

std::vector<int64_t> shape_in(std::string_view header) {
  const std::string value = value_of(header, "shape");
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string::npos) fail("its header has no proper shape");
  std::vector<int64_t> shape;
  for (std::string part : split(value.substr(1, end - 1), ',')) {
    if (part.ends_with('L')) part.pop_back();  // Python 2 wrote long integers with this suffix.
    const std::optional<int> size = parse_count(part);
    if (!size) fail("its header gives a dimension of {}", part);
    shape.push_back(*size);
  }
  return shape;
}

// Reorders column-major values into row-major order.
std::vector<float> from_fortran_order(const Array& array) {
  const std::vector<int64_t>& shape = array.shape;
  std::vector<int64_t> strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  std::vector<float> values(array.values.size());
  std::vector<int64_t> index(shape.size());
  int64_t position = 0;
  for (const float value : array.values) {
    values[position] = value;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      position += strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return values;
}

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) fail("the file is cut short");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

}  // namespace

bool is_npy(std::string_view bytes) {
  return bytes.starts_with(kMagic);
}

Array decode_npy(std::string_view bytes) {
  if (!is_npy(bytes)) fail("this is not a .npy file");
  const int version =
      static_cast<uint8_t>(take(bytes, kMagic.size() + kVersionBytes)[kMagic.size()]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is unknown", version);
  const uint64_t header_bytes = word_of(take(bytes, version == 1 ? 2 : 4), false);
  const std::string_view header = take(bytes, header_bytes);

  const ElementType type = type_in(header);
  Array array = {shape_in(header), {}};
  if (std::ranges::count(array.shape, 0) > 0) return array;
  size_t count = 1;
  for (const int64_t size : array.shape) {
    // Checks each dimension, because those of a damaged file could overflow the product.
    if (static_cast<size_t>(size) > bytes.size() / count) fail("the file is cut short");
    count *= size;
  }
  array.values.reserve(count);
  while (array.values.size() < count) array.values.push_back(type.decode(take(bytes, type.size())));
  if (value_of(header, "fortran_order").starts_with("True")) {
    array.values = from_fortran_order(array);
  }
  return array;
}

Array read_npy(const std::filesystem::path& path) {
  const std::string bytes = read_user_file(path, INT64_MAX);
  return with_context(printable(path.string()), [&] { return decode_npy(bytes); });
}

std::string encode_npy(const Array& array) {
  std::string sizes;
  for (const int64_t size : array.shape) sizes += fmt::format("{},", size);
  std::string header = fmt::format("{{'descr': '{}f4', 'fortran_order': False, 'shape': ({}), }}",
                                   kHostIsBigEndian ? '>' : '<', sizes);
  const size_t unpadded = kMagic.size() + kVersionBytes + sizeof(uint16_t) + header.size() + 1;
  header.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ').push_back('\n');

  std::string bytes(kMagic);
  bytes.append({1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)});
  return bytes.append(header).append(reinterpret_cast<const char*>(array.values.data()),
                                     array.values.size() * sizeof(float));
}

}  // namespace anygpu::data
