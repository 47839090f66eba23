#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>

#include "anygpu/dtype.h"
#include "support/vectors.h"

namespace anygpu {

bool is_float(DType dtype);
bool is_integer(DType dtype);
bool is_signed(DType dtype);

constexpr bool is_complex(DType dtype) {
  return dtype == DType::complex64 || dtype == DType::complex128;
}

// Floats and complex numbers, which have gradients.
inline bool is_inexact(DType dtype) {
  return is_float(dtype) || is_complex(dtype);
}

// That of the parts of a complex type, and any other type itself.
constexpr DType real_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

constexpr DType complex_type(DType dtype) {
  return real_type(dtype) == DType::float64 ? DType::complex128 : DType::complex64;
}

// Operations on these two compute in float32, and round each result to the nearest.
constexpr bool is_16_bit_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

// Constants are doubles, which cannot hold every number of these types. The largest number of such
// a type is represented by the power of two above it.
constexpr bool is_64_bit_integer(DType dtype) {
  return dtype == DType::int64 || dtype == DType::uint64;
}

double lowest_of(DType dtype);
double highest_of(DType dtype);

// What `value` becomes when it is stored as `dtype`. Integers wrap around.
double stored_as(DType dtype, double value);

// An integer constant in two's complement.
uint64_t integer_bits(double value, DType dtype);

using Axes = std::vector<int>;

// Kernels index with 32-bit integers, and need some room above the last element.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - (int64_t{1} << 20);

// Fails for a negative size, or for more than kMaxElements.
int64_t element_count(const Shape& shape);

// The product of the sizes of the axes [first, last).
int64_t element_count(const Shape& shape, int first, int last);

// "[64, 1, 28, 28]".
std::string to_string(const Shape& shape);

// 0, 1, ..., rank - 1.
Axes all_axes(int rank);

// The permutation that undoes `order`.
Axes inverse(const Axes& order);

// Item i of the result is items[order[i]].
template <typename Item>
std::vector<Item> permuted(const std::vector<Item>& items, const Axes& order) {
  return map_to_vector(order, [&](int axis) { return items[axis]; });
}

// Counts a negative axis from the end, and fails for one that `shape` does not have.
int canonical_axis(int axis, const Shape& shape);

struct TensorType {
  Shape shape;
  DType dtype = DType::float32;

  int64_t bytes() const { return element_count(shape) * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

// "float32[64, 10]".
std::string to_string(const TensorType& type);

}  // namespace anygpu

// Messages can name a DType directly. They can name a Shape too, as a range.
template <>
struct fmt::formatter<anygpu::DType> : formatter<std::string_view> {
  auto format(anygpu::DType dtype, format_context& context) const {
    return formatter<std::string_view>::format(name_of(dtype), context);
  }
};
