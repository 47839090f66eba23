#include "engine/reference_scalars.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace anygpu::testing {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// Two's complement, in which sums and products wrap around as they do on a device.
uint64_t bits_of(double integer) {
  return static_cast<uint64_t>(static_cast<int64_t>(integer));
}

double wrapped(DType dtype, uint64_t bits) {
  const int64_t unused = 64 - 8 * size_of(dtype);
  if (is_signed(dtype)) return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
  return static_cast<double>(bits << unused >> unused);
}

double integer_power(DType dtype, uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (uint64_t i = 0; i < exponent; ++i) result *= base;
  return wrapped(dtype, result);
}

double reinterpreted(DType dtype, double x) {
  if (dtype == DType::uint32) return std::bit_cast<uint32_t>(static_cast<float>(x));
  return std::bit_cast<float>(static_cast<uint32_t>(x));
}

double converted(DType dtype, double x) {
  if (dtype == DType::boolean) return x != 0 ? 1 : 0;
  return is_float(dtype) ? x : wrapped(dtype, bits_of(x));
}

double philox_2x32(uint64_t left, uint64_t right, uint64_t key) {
  constexpr uint64_t kWord = uint64_t{1} << 32U;
  for (uint64_t round = 0; round < 10; ++round) {
    const uint64_t product = left * 0xD256D193U;
    left = (product / kWord) ^ ((key + round * 0x9E3779B9U) % kWord) ^ right;
    right = product % kWord;
  }
  return static_cast<double>(left);
}

double unrounded(ScalarOp op, DType dtype, double a, double b, double c) {
  const bool real = is_float(dtype);
  const bool shifts_all_out = b < 0 || b >= static_cast<double>(8 * size_of(dtype));
  // clang-format off
  switch (op) {
    case ScalarOp::cast: return converted(dtype, a);
    case ScalarOp::negate: return converted(dtype, -a);
    case ScalarOp::abs: return converted(dtype, std::abs(a));
    case ScalarOp::sign: return a == 0 || std::isnan(a) ? 0 : std::copysign(1.0, a);
    case ScalarOp::exp: return std::exp(a);
    case ScalarOp::log: return std::log(a);
    case ScalarOp::sqrt: return std::sqrt(a);
    case ScalarOp::rsqrt: return std::pow(a, -0.5);
    case ScalarOp::sin: return std::sin(a);
    case ScalarOp::cos: return std::cos(a);
    case ScalarOp::tanh: return std::tanh(a);
    case ScalarOp::sigmoid: return (1 + std::tanh(a / 2)) / 2;
    case ScalarOp::relu: return std::isnan(a) ? kNotANumber : std::max(a, 0.0);
    case ScalarOp::add: return converted(dtype, a + b);
    case ScalarOp::subtract: return converted(dtype, a - b);
    case ScalarOp::multiply: return real ? a * b : wrapped(dtype, bits_of(a) * bits_of(b));
    case ScalarOp::divide: return a / b;
    case ScalarOp::power: return real ? std::pow(a, b) : integer_power(dtype, bits_of(a), bits_of(b));
    case ScalarOp::maximum: return std::isunordered(a, b) ? kNotANumber : std::max(a, b);
    case ScalarOp::minimum: return std::isunordered(a, b) ? kNotANumber : std::min(a, b);
    case ScalarOp::less: return a < b ? 1 : 0;
    case ScalarOp::less_equal: return a <= b ? 1 : 0;
    case ScalarOp::equal: return a == b ? 1 : 0;
    case ScalarOp::not_equal: return a != b ? 1 : 0;
    case ScalarOp::bitcast: return reinterpreted(dtype, a);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::round: return a - std::remainder(a, 1);
    case ScalarOp::expm1: return std::expm1(a);
    case ScalarOp::log1p: return std::log1p(a);
    case ScalarOp::log2: return std::log(a) / std::log(2);
    case ScalarOp::log10: return std::log(a) / std::log(10);
    case ScalarOp::tan: return std::sin(a) / std::cos(a);
    case ScalarOp::asin: return std::asin(a);
    case ScalarOp::acos: return std::acos(a);
    case ScalarOp::atan: return std::atan(a);
    case ScalarOp::sinh: return std::sinh(a);
    case ScalarOp::cosh: return std::cosh(a);
    case ScalarOp::asinh: return std::asinh(a);
    case ScalarOp::acosh: return std::acosh(a);
    case ScalarOp::atanh: return std::atanh(a);
    case ScalarOp::erf: return std::erf(a);
    case ScalarOp::erfc: return 1 - std::erf(a);
    case ScalarOp::atan2: return std::atan2(a, b);
    case ScalarOp::hypot: return std::sqrt(a * a + b * b);
    case ScalarOp::copysign: return std::copysign(a, b);
    case ScalarOp::next_after: return dtype == DType::float64 ? std::nextafter(a, b) : std::nextafterf(a, b);
    case ScalarOp::quotient: return b == 0 ? 0 : converted(dtype, std::trunc(a / b));
    case ScalarOp::remainder: return !real && b == 0 ? 0 : std::fmod(a, b);
    case ScalarOp::bit_and: return wrapped(dtype, bits_of(a) & bits_of(b));
    case ScalarOp::bit_or: return wrapped(dtype, bits_of(a) | bits_of(b));
    case ScalarOp::bit_xor: return wrapped(dtype, bits_of(a) ^ bits_of(b));
    case ScalarOp::shift_left: return shifts_all_out ? 0 : wrapped(dtype, bits_of(a) << bits_of(b));
    case ScalarOp::shift_right: return std::floor(a / std::exp2(shifts_all_out ? 64 : b));
    case ScalarOp::select: return a != 0 ? b : c;
    case ScalarOp::philox: return philox_2x32(bits_of(a), bits_of(b), bits_of(c));
  }
  // clang-format on
  throw std::logic_error("the reference lacks a scalar operation");
}

constexpr int kSignBit = 0x8000;

// The codes of positive numbers ascend with them.
struct Format {
  explicit Format(DType dtype)
      : codes_per_octave(dtype == DType::float16 ? 1024 : 128),
        infinity(kSignBit - codes_per_octave) {}

  // Infinity counts as the next power of two.
  double size_of(int code) const {
    const int octave = std::max(code / codes_per_octave, 1);
    const int bias = infinity / codes_per_octave / 2;
    const double units = code - (octave - 1) * codes_per_octave;
    return std::ldexp(units / codes_per_octave, octave - bias);
  }

  int nearest_code(double size) const {
    int below = 0;
    for (int step = kSignBit / 2; step > 0; step /= 2) {
      if (below + step < infinity && size_of(below + step) <= size) below += step;
    }
    const double middle = (size_of(below) + size_of(below + 1)) / 2;
    return size > middle || (size == middle && below % 2 == 1) ? below + 1 : below;
  }

  int codes_per_octave;
  int infinity;
};

}  // namespace

uint16_t encoded(DType dtype, double x) {
  if (std::isnan(x)) return kSignBit - 1;
  return Format(dtype).nearest_code(std::abs(x)) + (std::signbit(x) ? kSignBit : 0);
}

double decoded(DType dtype, uint16_t bits) {
  const Format format(dtype);
  const int code = bits % kSignBit;
  if (code > format.infinity) return kNotANumber;
  const double size = code == format.infinity ? HUGE_VAL : format.size_of(code);
  return bits < kSignBit ? size : -size;
}

double reference_scalar(ScalarOp op, DType dtype, double a, double b, double c) {
  const double result = unrounded(op, dtype, a, b, c);
  return is_16_bit_float(dtype) ? decoded(dtype, encoded(dtype, result)) : result;
}

}  // namespace anygpu::testing
