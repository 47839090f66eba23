#include "anygpu/fourier.h"

#include "anygpu/creation.h"
#include "anygpu/math.h"
#include "anygpu/shapes.h"
#include "arrays/core/operation.h"
#include "graph/complex.h"
#include "ops/fourier.h"

namespace ag::fourier {
namespace {

Complex transformed(const Complex& x, const Axes& axis, bool is_inverse) {
  const DType dtype = inexact(result_type({x.first, x.second}));
  Operation operation({x.first, x.second});
  const Values parts = operation.values({x.first, x.second}, at_least_float32(dtype));
  Value z = make_complex(parts[0], parts[1]);
  double divisor = 1;
  for (const int each : axes_of(axis, z.rank())) {
    if (z.extent(each) == 0) fail("fft: axis {} is empty", each);
    z = is_inverse ? backward_fourier_transform(z, each) : fourier_transform(z, each);
    if (is_inverse) divisor *= as_double(z.extent(each));
  }
  const Arrays results = operation.finished(
      {cast(real_part(z) / divisor, dtype), cast(imaginary_part(z) / divisor, dtype)});
  return {results[0], results[1]};
}

Array part_of(const Array& x, int axis, const Slice& slice) {
  Indices indices(axis_of(axis, x.ndim()), Slice{});
  indices.emplace_back(slice);
  return x.at(indices);
}

}  // namespace

Complex fft(const Complex& x, const Axes& axis) {
  return transformed(x, axis, false);
}

Complex ifft(const Complex& x, const Axes& axis) {
  return transformed(x, axis, true);
}

Complex rfft(const Array& x, int axis) {
  const Slice half{0, x.shape()[axis_of(axis, x.ndim())] / 2 + 1};
  const Complex all = fft({x, zeros_like(x)}, axis);
  return {part_of(all.first, axis, half), part_of(all.second, axis, half)};
}

Array irfft(const Complex& x, std::optional<int64_t> n, int axis) {
  const Arrays parts = broadcast_arrays({x.first, x.second});
  axis = axis_of(axis, parts[0].ndim());
  const int64_t given = parts[0].shape()[axis];
  const int64_t length = n.value_or(2 * (given - 1));
  if (length < 1) fail("irfft: cannot give {} points", length);
  Widths widths(parts[0].ndim());
  widths[axis].second = std::max<int64_t>(length / 2 + 1 - given, 0);
  // The negative frequencies are the conjugates of the positive ones.
  const auto completed_with = [&](const Array& part, int sign) {
    const Array half = part_of(pad(part, widths), axis, {0, length / 2 + 1});
    return concat({half, part_of(half, axis, {(length - 1) / 2, 0, -1}) * sign}, axis);
  };
  return ifft({completed_with(parts[0], 1), completed_with(parts[1], -1)}, axis).first;
}

}  // namespace ag::fourier
