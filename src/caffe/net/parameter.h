#pragma once

#include <vector>

#include "runtime/tensor.h"

namespace anygpu::caffe {

// The layout of a blob on the device, where kernels may want another order than Caffe's files use.
// The blob is reshaped to `view`, transposed by `order` and reshaped to `stored`.
struct Layout {
  Shape view;
  Axes order;
  Shape stored;

  static Layout plain(const Shape& shape);
  static Layout transposed(const Shape& shape, const Axes& order);

  // Both convert between Caffe's order on the host and this one on the device.
  void write(const Tensor& tensor, const std::vector<float>& values) const;
  std::vector<float> read(const Tensor& tensor) const;

  // A value that has this layout, rearranged to have the other.
  Value convert(const Value& value, const Layout& other) const;

  bool operator==(const Layout&) const = default;
};

// A blob of weights or statistics. Several layers, and a test net, may share it.
struct Parameter {
  Shape shape;  // Caffe's
  Layout layout;
  Tensor tensor;
  float lr_mult = 1;
  float decay_mult = 1;
  bool is_statistic = false;  // a forward pass may change it

  bool is_learned() const { return lr_mult != 0; }
  void write(const std::vector<float>& values) const { layout.write(tensor, values); }
  std::vector<float> read() const { return layout.read(tensor); }
};

}  // namespace anygpu::caffe
