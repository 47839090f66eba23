#include "caffe/net/parameter.h"

#include <algorithm>

#include "graph/primitives.h"

namespace anygpu::caffe {
namespace {

// Returns the offset of each element of a strided tensor, in row-major order.
std::vector<int64_t> offsets_of(const Shape& sizes, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    std::vector<int64_t> longer;
    longer.reserve(offsets.size() * sizes[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < sizes[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

std::vector<float> transposed_values(const std::vector<float>& values, const Shape& shape,
                                     const Axes& order) {
  if (std::ranges::is_sorted(order)) return values;
  const int rank = static_cast<int>(shape.size());
  const Shape sizes = permuted(shape, order);
  Shape strides;
  for (const int axis : order) strides.push_back(element_count(shape, axis + 1, rank));

  // The result is a matrix with rows of some length, copied in squares that stay in the cache.
  constexpr size_t kSide = 16;
  int cut = rank - 1;
  while (cut > 1 && element_count(sizes, cut, rank) < int64_t{kSide}) --cut;
  const auto rows = offsets_of({sizes.begin(), sizes.begin() + cut}, strides);
  const auto columns =
      offsets_of({sizes.begin() + cut, sizes.end()}, {strides.begin() + cut, strides.end()});
  std::vector<float> result(values.size());
  for (size_t top = 0; top < rows.size(); top += kSide) {
    for (size_t left = 0; left < columns.size(); left += kSide) {
      const size_t right = std::min(left + kSide, columns.size());
      for (size_t row = top; row < std::min(top + kSide, rows.size()); ++row) {
        for (size_t column = left; column < right; ++column) {
          result[row * columns.size() + column] = values[rows[row] + columns[column]];
        }
      }
    }
  }
  return result;
}

}  // namespace

Layout Layout::plain(const Shape& shape) {
  return transposed(shape, all_axes(static_cast<int>(shape.size())));
}

Layout Layout::transposed(const Shape& shape, const Axes& order) {
  return {shape, order, permuted(shape, order)};
}

void Layout::write(const Tensor& tensor, const std::vector<float>& values) const {
  tensor.write(transposed_values(values, view, order));
}

std::vector<float> Layout::read(const Tensor& tensor) const {
  return transposed_values(tensor.read(), permuted(view, order), inverse(order));
}

Value Layout::convert(const Value& value, const Layout& other) const {
  if (*this == other) return value;
  const Value in_caffe_order = transpose(reshape(value, permuted(view, order)), inverse(order));
  return reshape(transpose(reshape(in_caffe_order, other.view), other.order), other.stored);
}

}  // namespace anygpu::caffe
