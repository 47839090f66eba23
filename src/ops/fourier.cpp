// The Cooley-Tukey FFT, down to short transforms that are matrix products. A length with only
// large prime factors uses Bluestein's algorithm.
#include "ops/fourier.h"

#include <bit>
#include <numbers>

#include "graph/complex.h"
#include "ops/arrays.h"
#include "ops/resizing.h"

namespace anygpu {
namespace {

constexpr int64_t kLargestRadix = 64;

// exp(-2 pi i * steps / n). The angle is reduced in integers, so that it loses no precision.
Value roots_of_unity(const Value& steps, int64_t n, DType dtype) {
  const auto turn = static_cast<double>(n);
  const Value rest = map(ScalarOp::remainder, steps, turn);
  const Value nearest = where(less(rest, turn - rest), rest, rest - turn);
  const Value angle = cast(nearest, real_type(dtype)) * (-2 * std::numbers::pi / turn);
  const Value real = cos(angle);
  return make_complex(real, sin(angle));
}

Value twiddles(int64_t rows, int64_t columns, int64_t n, DType dtype) {
  return roots_of_unity(iota({rows, columns}, 0) * iota({rows, columns}, 1), n, dtype);
}

Value cooley_tukey(const Value& x, int64_t radix, int64_t n) {
  const Value columns = fourier_transform(reshape(x, {x.extent(0), radix, n / radix}), 1);
  const Value rows = fourier_transform(columns * twiddles(radix, n / radix, n, x.dtype()), 2);
  return reshape(matrix_transpose(rows), x.shape());
}

Value bluestein(const Value& x, int64_t n) {
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const auto chirp_at = [&](const Value& k) { return roots_of_unity(k * k, 2 * n, x.dtype()); };
  const Value chirp = chirp_at(iota({1, n}, 1, DType::int64));
  const Value around = iota({1, length}, 1, DType::int64);
  const Value filter = conjugate(chirp_at(minimum(around, length - around)));
  const Value spectrum =
      fourier_transform(shifted(x * chirp, 1, 0, length, 0), 1) * fourier_transform(filter, 1);
  return shifted(backward_fourier_transform(spectrum, 1), 1, 0, n, 0) * chirp / length;
}

Value transform_rows(const Value& x) {
  const int64_t n = x.extent(1);
  if (n <= kLargestRadix) return matmul(x, twiddles(n, n, n, x.dtype()));
  for (int64_t radix = kLargestRadix / 2; radix > 1; --radix) {
    if (n % radix == 0) return cooley_tukey(x, radix, n);
  }
  return bluestein(x, n);
}

Value with_parts_swapped(const Value& x) {
  const Value real = real_part(x);
  return make_complex(imaginary_part(x), real);
}

}  // namespace

Value fourier_transform(const Value& x, int axis) {
  const int64_t n = x.extent(axis);
  if (n == 1 || x.size() == 0) return x;
  const Value lines = move_axis(x, axis, -1);
  const Value rows = transform_rows(reshape(lines, {x.size() / n, n}));
  return move_axis(reshape(rows, lines.shape()), -1, axis);
}

Value backward_fourier_transform(const Value& x, int axis) {
  return with_parts_swapped(fourier_transform(with_parts_swapped(x), axis));
}

}  // namespace anygpu
