// Resizing, resampling and shifting along one axis.
#pragma once

#include "graph/value.h"

namespace anygpu {

// Where output pixel i lies in the input, when an axis is resized from n to m pixels.
enum class CoordinateMode : uint8_t {
  half_pixel,     // (i + 0.5) * n / m - 0.5
  asymmetric,     // i * n / m
  align_corners,  // i * (n - 1) / (m - 1)
};

enum class Interpolation : uint8_t { nearest, linear, cubic, lanczos3, lanczos5 };

struct ResizeOptions {
  Interpolation method = Interpolation::linear;
  CoordinateMode mode = CoordinateMode::half_pixel;
  bool antialias = false;      // widens the filter when the axis shrinks
  bool float32_scale = false;  // rounds n / m and the coordinates to float32, as TensorFlow does
};

// Changes the size of an axis. Every method but nearest needs floats.
Value resize(const Value& x, int axis, int64_t size, const ResizeOptions& options);

// Linear interpolation with aligned corners.
Value resize_linear(const Value& x, int axis, int64_t size);

// Interpolates x at a vector of `coordinates`, where pixel i has the coordinate i. The filter is
// stretched by `width`. A coordinate outside the image gives 0.
Value resample(const Value& x, int axis, const Value& coordinates, Interpolation method,
               const Value& width);

// Repeats each element `times` in a row.
Value repeat(const Value& x, int axis, int64_t times);

// Element i of the result is x[i - distance], or `padding` if that is out of range.
Value shifted(const Value& x, int axis, int64_t distance, int64_t size, double padding);

}  // namespace anygpu
