#include "caffe/parameter.h"

#include <algorithm>

#include "graph/primitives.h"

namespace anygpu::caffe {
namespace {

std::vector<float> transposed_values(const std::vector<float>& values, const Shape& shape,
                                     const Axes& order) {
  if (std::ranges::is_sorted(order)) return values;
  const int rank = static_cast<int>(shape.size());
  const Shape extents = permuted(shape, order);
  Shape strides;
  for (const int axis : order) strides.push_back(element_count(shape, axis + 1, rank));

  std::vector<float> result(values.size());
  Shape position(rank, 0);
  int64_t source = 0;
  for (float& element : result) {
    element = values[source];
    for (int axis = rank - 1; axis >= 0; --axis) {
      source += strides[axis];
      if (++position[axis] < extents[axis]) break;
      source -= strides[axis] * extents[axis];
      position[axis] = 0;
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
