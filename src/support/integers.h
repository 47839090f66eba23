#pragma once

#include <cstdint>

namespace anygpu {

// Division that rounds down, also for a negative dividend. The divisor is positive.
constexpr int64_t floor_div(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

constexpr int64_t ceil_div(int64_t dividend, int64_t divisor) {
  return floor_div(dividend + divisor - 1, divisor);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// The largest power of two that divides a positive number.
constexpr int lowest_bit(int value) {
  return value & -value;
}

}  // namespace anygpu
