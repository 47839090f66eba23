#include "ops/resizing.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "ops/arrays.h"

namespace anygpu {
namespace {

// Replaces an axis by its product with a matrix of [old size, new size].
Value multiply_along(const Value& x, int axis, const Value& weights) {
  const Value rows = move_axis(x, axis, -1);
  const Value matrix =
      reshape(rows, {element_count(rows.shape(), 0, x.rank() - 1), rows.extent(-1)});
  const Shape shape = with_extent(rows.shape(), -1, weights.extent(1));
  return move_axis(reshape(matmul(matrix, weights), shape), -1, axis);
}

// The weight of a pixel at the distance d, which is not negative.
Value filter_weight(Interpolation method, const Value& d) {
  if (method == Interpolation::linear) return relu(1 - d);
  if (method == Interpolation::cubic) {  // Keys's kernel, with a = -0.5
    return (d - 1) * where(less(d, 1), 1.5 * d * d - d - 1, -0.5 * relu(2 - d) * relu(2 - d));
  }
  const double lobes = method == Interpolation::lanczos3 ? 3 : 5;
  const Value angle = std::numbers::pi * maximum(d, 1e-4);
  return where(less(lobes, d), 0, lobes * sin(angle) * sin(angle / lobes) / (angle * angle));
}

// The input coordinates of all output pixels, as numerators over one denominator.
struct SourceCoordinates {
  Value numerators;  // integers, or float32 with ResizeOptions::float32_scale
  double denominator;
  double scale;  // the distance between two output pixels

  Value whole_part(const Value& numbers) const {  // of numbers that are not negative
    return cast(is_float(numbers.dtype()) ? numbers / denominator
                                          : map(ScalarOp::quotient, numbers, denominator),
                DType::int32);
  }
};

// The coordinates are measured from the first pixel's outer edge in the half-pixel mode, and from
// its centre otherwise.
SourceCoordinates source_coordinates(int64_t old_size, int64_t size, const ResizeOptions& options) {
  const int ends = options.mode == CoordinateMode::align_corners && size > 1 ? 1 : 0;
  const auto from = static_cast<double>(old_size - ends);
  const auto to = static_cast<double>(size - ends);
  const DType integers = 4 * old_size * size <= INT32_MAX ? DType::int32 : DType::int64;
  const Value halves = iota({size}, 0, options.float32_scale ? DType::float32 : integers) * 2 +
                       (options.mode == CoordinateMode::half_pixel ? 1 : 0);
  if (options.float32_scale) return {halves * (from / to), 2, from / to};
  return {halves * from, 2 * to, from / to};
}

Value take_along(const Value& x, int axis, const Value& indices) {
  return gather(x, align_at(indices, axis, x.rank()), axis);  // which clamps them
}

Value nearest_neighbours(const Value& x, int axis, int64_t size, const ResizeOptions& options) {
  const bool rounds = options.mode == CoordinateMode::align_corners;
  const int64_t times = size / x.extent(axis);
  const bool is_exact = !options.float32_scale || std::has_single_bit(static_cast<uint64_t>(times));
  if (!rounds && is_exact && size % x.extent(axis) == 0) return repeat(x, axis, times);
  const SourceCoordinates at = source_coordinates(x.extent(axis), size, options);
  // Counting in half pixels avoids adding 0.5 to a float, which would round a second time.
  const Value halves = at.whole_part(at.numerators * 2);
  return take_along(x, axis, map(ScalarOp::quotient, halves + (rounds ? 1 : 0), 2));
}

}  // namespace

Value resize(const Value& x, int axis, int64_t size, const ResizeOptions& options) {
  axis = canonical_axis(axis, x.shape());
  const int64_t old_size = x.extent(axis);
  if (size == old_size) return x;
  if (options.method == Interpolation::nearest) return nearest_neighbours(x, axis, size, options);

  const SourceCoordinates at = source_coordinates(old_size, size, options);
  const Value last =
      full({}, static_cast<double>(old_size - 1) * at.denominator, at.numerators.dtype());
  const Value numerators = options.mode == CoordinateMode::half_pixel
                               ? at.numerators - at.denominator / 2
                               : minimum(at.numerators, last);
  const double width = options.antialias ? std::max(at.scale, 1.0) : 1;
  if (options.method != Interpolation::linear || width > 1) {
    return resample(x, axis, cast(numerators, x.dtype()) / at.denominator, options.method,
                    full({}, width, x.dtype()));
  }

  const Value inside = minimum(maximum(numerators, 0), last);
  const Value low = at.whole_part(inside);
  const Value fraction =
      cast(inside - cast(low, inside.dtype()) * at.denominator, x.dtype()) / at.denominator;
  const Value first = take_along(x, axis, low);
  const Value mixed =
      first + (take_along(x, axis, low + 1) - first) * align_at(fraction, axis, x.rank());
  // The gradient is a matrix product, because that of a gather would have to sort its indices.
  return with_gradient(mixed, {x}, [=](const Value& gradient, const Values&) {
    const Value distances = cast(low - iota({old_size, 1}, 0), fraction.dtype()) + fraction;
    return std::vector{multiply_along(
        gradient, axis, matrix_transpose(filter_weight(Interpolation::linear, abs(distances))))};
  });
}

Value resize_linear(const Value& x, int axis, int64_t size) {
  return resize(x, axis, size, {.mode = CoordinateMode::align_corners});
}

Value resample(const Value& x, int axis, const Value& coordinates, Interpolation method,
               const Value& width) {
  const int64_t old_size = x.extent(axis);
  const Value distances = abs(coordinates - iota({old_size, 1}, 0, coordinates.dtype()));
  const Value weights = filter_weight(method, distances / width);
  const Value totals = sum(weights, {0});
  const Value is_inside = logical_and(less_equal(-0.5, coordinates),
                                      less_equal(coordinates, static_cast<double>(old_size) - 0.5));
  const Value counts = logical_and(is_inside, less(1e-4, abs(totals)));
  return multiply_along(x, axis, where(counts, weights / where(counts, totals, 1), 0));
}

Value repeat(const Value& x, int axis, int64_t times) {
  axis = canonical_axis(axis, x.shape());
  const Value single = with_unit_axis(x, axis + 1);
  const Value copies = broadcast_to(single, with_extent(single.shape(), axis + 1, times));
  return reshape(copies, with_extent(x.shape(), axis, x.extent(axis) * times));
}

Value shifted(const Value& x, int axis, int64_t distance, int64_t size, double padding) {
  axis = canonical_axis(axis, x.shape());
  Shape shape = x.shape();
  shape[axis] = size;
  Shape starts(x.rank(), 0);
  starts[axis] = std::max<int64_t>(distance, 0);
  const int64_t count = std::min(x.extent(axis) + distance, size) - starts[axis];
  if (count <= 0) return full(shape, padding, x.dtype());
  return pad(narrow(x, axis, starts[axis] - distance, count), starts, Shape(x.rank(), 1), shape,
             padding);
}

}  // namespace anygpu
