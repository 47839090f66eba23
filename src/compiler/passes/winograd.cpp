// Winograd's method computes 4x4 outputs of a 3x3 convolution with 36 multiplications in place of
// 144. Tiles and filters are taken as polynomials and evaluated at six points, the values are
// multiplied as 36 matrices, and the result is interpolated.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "compiler/fusion/products.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "support/integers.h"

namespace anygpu {
namespace {

using Matrix = op::TileTransform::Matrix;
using TransformKind = op::TileTransform::Kind;

constexpr int kTaps = 3;
constexpr int kOutputs = 4;
constexpr int kInputs = kOutputs + kTaps - 1;

// A filter gradient is summed in parts. One work-item sums a part again if it is not finite, which
// must not take long enough for a watchdog to notice.
constexpr int64_t kMostTilesPerPart = 1024;

// The sixth point is infinity. Magnitudes near 1 keep the rounding errors small.
constexpr std::array<double, kInputs - 1> kPoints = {0, 0.625, -0.625, 1.5, -1.5};

// Row p evaluates a polynomial at point p.
Matrix evaluation(int coefficients) {
  Matrix matrix(kInputs, std::vector<double>(coefficients));
  for (size_t point = 0; point < kPoints.size(); ++point) {
    for (int power = 0; power < coefficients; ++power) {
      matrix[point][power] = std::pow(kPoints[point], power);
    }
  }
  matrix.back().back() = 1;
  return matrix;
}

// Row p is the polynomial that is zero at all finite points but p.
Matrix for_images() {
  Matrix matrix;
  for (size_t point = 0; point < kInputs; ++point) {
    std::vector<double>& polynomial = matrix.emplace_back(kInputs);
    polynomial[0] = 1;
    for (size_t other = 0; other < kPoints.size(); ++other) {
      for (int power = kInputs - 1; power >= 0 && other != point; --power) {
        polynomial[power] =
            (power > 0 ? polynomial[power - 1] : 0) - kPoints[other] * polynomial[power];
      }
    }
  }
  return matrix;
}

// The divisors of the interpolation go here, where they cost least.
Matrix for_filters() {
  Matrix matrix = evaluation(kTaps);
  for (size_t point = 0; point < kPoints.size(); ++point) {
    for (size_t other = 0; other < kPoints.size(); ++other) {
      for (double& entry : matrix[point]) {
        if (other != point) entry /= kPoints[point] - kPoints[other];
      }
    }
  }
  return matrix;
}

Matrix transposed(const Matrix& matrix) {
  Matrix result(matrix[0].size());
  for (const std::vector<double>& row : matrix) {
    for (size_t column = 0; column < row.size(); ++column) result[column].push_back(row[column]);
  }
  return result;
}

Matrix mirrored(Matrix matrix) {
  for (std::vector<double>& row : matrix) std::ranges::reverse(row);
  return matrix;
}

// [36, items, channels], from tiles along the last two axes.
Value evaluated(const Value& tiles, const Matrix& matrix) {
  Shape shape = {kInputs, kInputs};
  shape.insert(shape.end(), tiles.shape().begin(), tiles.shape().end() - 2);
  const Value values(op::TileTransform{matrix}, {tiles}, {shape});
  const int64_t points = kInputs * kInputs;
  return reshape(values, {points, values.size() / points / shape.back(), shape.back()});
}

Value evaluated_filters(const Value& filters, const Matrix& matrix) {
  return evaluated(transpose(filters, {2, 3, 0, 1}), matrix);
}

class Winograd {
 public:
  // `outputs` is the shape of the images that the tiles cover, and `before` their input's padding.
  Winograd(const Shape& outputs, const Shape& before)
      : outputs_(outputs),
        before_(before),
        grid_{outputs[0], ceil_div(outputs[1], kOutputs), ceil_div(outputs[2], kOutputs)} {}

  int64_t tiles() const { return element_count(grid_); }

  Value convolution(const Value& images, const Value& filters, const Value& filter_values) const {
    const Value image_tiles = tiles_of(images, kInputs, before_);
    const Value values = matmul(evaluated(image_tiles, for_images()), filter_values);
    const Value tiles =
        reshape(values, {kInputs, kInputs, grid_[0], grid_[1], grid_[2], outputs_[3]});
    return {op::TileTransform{transposed(evaluation(kOutputs)), TransformKind::images},
            {transpose(tiles, {2, 3, 4, 5, 0, 1}), image_tiles, filters},
            {outputs_}};
  }

  Value filter_gradient(const Value& images, const Value& gradient, const Shape& filters) const {
    const auto parts = static_cast<int64_t>(
        std::bit_ceil(static_cast<uint64_t>(ceil_div(tiles(), kMostTilesPerPart))));
    const Value image_tiles = tiles_of(images, kInputs, before_);
    const Value values = matmul(
        transpose(evaluated_in_parts(image_tiles, for_images(), parts), {0, 2, 1}),
        evaluated_in_parts(tiles_of(gradient, kOutputs, {0, 0}), evaluation(kOutputs), parts));
    const Value tiles = reshape(values, {kInputs, kInputs, parts, filters[2], filters[3]});
    const Value by_part(
        op::TileTransform{transposed(for_filters()), TransformKind::filter_gradient},
        {transpose(tiles, {2, 3, 4, 0, 1}), image_tiles, gradient},
        {{kTaps, kTaps, parts, filters[2], filters[3]}});
    return reshape(reduce(Reduction::sum, by_part, {2}), filters);
  }

 private:
  // [36 * parts, tiles of a part, channels]. Tiles of zeros fill the last part.
  Value evaluated_in_parts(Value source, const Matrix& matrix, int64_t parts) const {
    const int64_t share = ceil_div(tiles(), parts);
    const int64_t channels = source.extent(3);
    if (share * parts > tiles()) {
      const int64_t size = source.extent(-1);
      source = pad(reshape(source, {tiles(), channels, size, size}), Shape(4, 0), Shape(4, 1),
                   {share * parts, channels, size, size}, 0);
    }
    return reshape(evaluated(source, matrix), {kInputs * kInputs * parts, share, channels});
  }

  // [batch, down, across, channels, size, size]
  Value tiles_of(const Value& images, int64_t size, const Shape& before) const {
    std::vector<Window> windows;
    for (const int axis : {1, 2}) {
      const int64_t reach = (grid_[axis] - 1) * kOutputs + size - before[axis - 1];
      windows.push_back({size, kOutputs, before[axis - 1], reach - images.extent(axis)});
    }
    return {op::Windows{{1, 2}, windows, {0}},
            {images},
            {{grid_[0], grid_[1], grid_[2], images.extent(3), size, size}}};
  }

  Shape outputs_;
  Shape before_;
  Shape grid_;
};

bool is_plain_3x3(const op::Product& op) {
  return op.groups == 1 && op.windows.size() == 2 &&
         std::ranges::all_of(op.windows, [](const Window& window) {
           return window.size == kTaps && window.stride == 1 && window.dilation == 1;
         });
}

}  // namespace

Values use_winograd(const Values& outputs, const Target& target) {
  using enum op::Product::Kind;
  return revise(outputs, [&](const Value& node) {
    const Values& x = node.inputs();
    const auto* op = node.as<op::Product>();
    if (op == nullptr || !is_plain_3x3(*op) || storage_of(op->precision) != DType::float32) {
      return node;
    }
    // The input gradient is a convolution too, with flipped filters.
    Shape before;
    for (const Window& window : op->windows) {
      before.push_back(op->kind == input_gradient ? kTaps - 1 - window.before : window.before);
    }
    const Shape& covered = op->kind == filter_gradient ? x[1].shape() : node.shape();
    const Winograd winograd(covered, before);
    const ProductShape products{kInputs * kInputs, winograd.tiles(), covered[3], x[0].extent(3),
                                op->precision};
    if (!target.prefers_winograd(product_shape(node), products)) return node;

    if (op->kind == filter_gradient) return winograd.filter_gradient(x[0], x[1], node.shape());
    if (op->kind == convolution) {
      return winograd.convolution(x[0], x[1], evaluated_filters(x[1], for_filters()));
    }
    return winograd.convolution(
        x[0], transpose(flip(x[1], {0, 1}), {0, 1, 3, 2}),
        transpose(evaluated_filters(x[1], mirrored(for_filters())), {0, 2, 1}));
  });
}

}  // namespace anygpu
