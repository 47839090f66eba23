// The Cooley-Tukey FFT, down to short transforms that are matrix products. A length with only
// large prime factors uses Bluestein's algorithm.
#include "ops/fourier.h"

#include <bit>
#include <numbers>

#include "ops/arrays.h"
#include "ops/resizing.h"

namespace anygpu {
namespace {

constexpr int64_t kLargestRadix = 64;

template <typename Function>
Complex each(const Complex& x, const Function& function) {
  return {function(x.real), function(x.imaginary)};
}

Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

Complex swapped(const Complex& x) {
  return {x.imaginary, x.real};
}

// exp(-2 pi i * steps / n). The angle is reduced in integers, so that it loses no precision.
Complex roots_of_unity(const Value& steps, int64_t n, DType dtype) {
  const auto turn = static_cast<double>(n);
  const Value rest = map(ScalarOp::remainder, steps, turn);
  const Value nearest = where(less(rest, turn - rest), rest, rest - turn);
  const Value angle = cast(nearest, dtype) * (-2 * std::numbers::pi / turn);
  return {cos(angle), sin(angle)};
}

Complex twiddles(int64_t rows, int64_t columns, int64_t n, DType dtype) {
  return roots_of_unity(iota({rows, columns}, 0) * iota({rows, columns}, 1), n, dtype);
}

Complex transform_rows(const Complex& x);

Complex direct_dft(const Complex& x, int64_t n) {
  const Complex f = twiddles(n, n, n, x.real.dtype());
  return {matmul(x.real, f.real) - matmul(x.imaginary, f.imaginary),
          matmul(x.real, f.imaginary) + matmul(x.imaginary, f.real)};
}

Complex cooley_tukey(const Complex& x, int64_t radix, int64_t n) {
  const Shape grid = {x.real.extent(0), radix, n / radix};
  const Complex columns =
      fourier_transform(each(x, [&](const Value& part) { return reshape(part, grid); }), 1);
  const Complex rows =
      fourier_transform(columns * twiddles(radix, n / radix, n, x.real.dtype()), 2);
  return each(rows,
              [&](const Value& part) { return reshape(matrix_transpose(part), x.real.shape()); });
}

Complex bluestein(const Complex& x, int64_t n) {
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const auto chirp_at = [&](const Value& k) {
    return roots_of_unity(k * k, 2 * n, x.real.dtype());
  };
  const auto resized = [](const Complex& z, int64_t size) {
    return each(z, [&](const Value& part) { return shifted(part, 1, 0, size, 0); });
  };
  const Complex chirp = chirp_at(iota({1, n}, 1, DType::int64));
  const Value around = iota({1, length}, 1, DType::int64);
  const Complex filter = chirp_at(minimum(around, length - around));
  const Complex spectrum =
      transform_rows(resized(x * chirp, length)) * transform_rows({filter.real, -filter.imaginary});
  const Complex sums = resized(swapped(transform_rows(swapped(spectrum))), n);
  return each(sums * chirp, [&](const Value& part) { return part / length; });
}

Complex transform_rows(const Complex& x) {
  const int64_t n = x.real.extent(1);
  if (n <= kLargestRadix) return direct_dft(x, n);
  for (int64_t radix = kLargestRadix / 2; radix > 1; --radix) {
    if (n % radix == 0) return cooley_tukey(x, radix, n);
  }
  return bluestein(x, n);
}

}  // namespace

Complex fourier_transform(const Complex& x, int axis) {
  const int64_t n = x.real.extent(axis);
  if (n == 1 || x.real.size() == 0) return x;
  const Complex lines = each(x, [&](const Value& part) { return move_axis(part, axis, -1); });
  const Complex rows = transform_rows(each(lines, [&](const Value& part) {
    return reshape(part, {part.size() / n, n});
  }));
  return each(rows, [&](const Value& part) {
    return move_axis(reshape(part, lines.real.shape()), -1, axis);
  });
}

}  // namespace anygpu
