#include "graph/types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "support/error.h"
#include "support/text.h"

namespace anygpu {
namespace {

struct DTypeRow {
  std::string_view name;
  int64_t size;
  double lowest;
  double highest;
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();

const DTypeRow& row_of(DType dtype) {
  static constexpr std::array<DTypeRow, 15> kTypes = {{
      {"bool", 1, 0, 1},
      {"int8", 1, INT8_MIN, INT8_MAX},
      {"int16", 2, INT16_MIN, INT16_MAX},
      {"int32", 4, INT32_MIN, INT32_MAX},
      {"int64", 8, -0x1p63, 0x1p63},
      {"uint8", 1, 0, UINT8_MAX},
      {"uint16", 2, 0, UINT16_MAX},
      {"uint32", 4, 0, UINT32_MAX},
      {"uint64", 8, 0, 0x1p64},
      {"float16", 2, -kInfinity, kInfinity},
      {"bfloat16", 2, -kInfinity, kInfinity},
      {"float32", 4, -kInfinity, kInfinity},
      {"float64", 8, -kInfinity, kInfinity},
      {"complex64", 8, -kInfinity, kInfinity},
      {"complex128", 16, -kInfinity, kInfinity},
  }};
  return kTypes[static_cast<size_t>(dtype)];
}

// To the nearest number of a binary format, and ties to even.
double rounded(float value, int digits, int max_exponent) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int unit = std::max(std::ilogb(value), 1 - max_exponent) - (digits - 1);
  const double result = std::ldexp(std::nearbyint(std::ldexp(double{value}, -unit)), unit);
  return std::fabs(result) < std::ldexp(2.0, max_exponent) ? result : result * kInfinity;
}

}  // namespace

std::string_view name_of(DType dtype) {
  return row_of(dtype).name;
}

int64_t size_of(DType dtype) {
  return row_of(dtype).size;
}

bool is_float(DType dtype) {
  return row_of(dtype).highest == kInfinity && !is_complex(dtype);
}

bool is_integer(DType dtype) {
  return dtype != DType::boolean && !is_inexact(dtype);
}

bool is_signed(DType dtype) {
  return row_of(dtype).lowest < 0;
}

double lowest_of(DType dtype) {
  return row_of(dtype).lowest;
}

double highest_of(DType dtype) {
  return row_of(dtype).highest;
}

double stored_as(DType dtype, double value) {
  if (real_type(dtype) == DType::float64) return value;
  if (real_type(dtype) == DType::float32) return static_cast<float>(value);
  if (dtype == DType::float16) return rounded(static_cast<float>(value), 11, 15);
  if (dtype == DType::bfloat16) return rounded(static_cast<float>(value), 8, 127);
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (!std::isfinite(value)) return 0;
  const double whole = std::trunc(value) + 0.0;  // never -0
  if (is_64_bit_integer(dtype)) return std::clamp(whole, lowest_of(dtype), highest_of(dtype));
  const double period = highest_of(dtype) - lowest_of(dtype) + 1;
  return whole - period * std::floor((whole - lowest_of(dtype)) / period);
}

uint64_t integer_bits(double value, DType dtype) {
  if (value < 0) return static_cast<uint64_t>(static_cast<int64_t>(value));
  if (!is_64_bit_integer(dtype) || value < highest_of(dtype)) return static_cast<uint64_t>(value);
  return dtype == DType::int64 ? uint64_t{INT64_MAX} : UINT64_MAX;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail("the shape {} has a negative size", shape);
    if (extent > kMaxElements || count * extent > kMaxElements) {
      fail<TooLarge>("a tensor of shape {} is too large: the limit is {} elements", shape,
                     kMaxElements);
    }
    count *= extent;
  }
  return count;
}

int64_t element_count(const Shape& shape, int first, int last) {
  return element_count(Shape(shape.begin() + first, shape.begin() + last));
}

std::string to_string(const Shape& shape) {
  return fmt::format("{}", shape);
}

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}", name_of(type.dtype), to_string(type.shape));
}

Axes all_axes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes inverse(const Axes& order) {
  Axes result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int>(i);
  return result;
}

int canonical_axis(int axis, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  if (axis < -rank || axis >= rank) fail("the shape {} has no axis {}", shape, axis);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace anygpu
