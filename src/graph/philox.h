#pragma once

#include <cstdint>

namespace anygpu {

constexpr uint32_t kPhiloxMultiplier = 0xD256D193U;
constexpr uint32_t kPhiloxKeyStep = 0x9E3779B9U;
constexpr int kPhiloxRounds = 10;

// The first word of Philox2x32-10 for the counter (first, second).
[[gnu::always_inline]] constexpr uint32_t philox(uint32_t first, uint32_t second, uint32_t key) {
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const uint64_t product = uint64_t{kPhiloxMultiplier} * first;
    first = static_cast<uint32_t>(product >> 32U) ^ key ^ second;
    second = static_cast<uint32_t>(product);
    key += kPhiloxKeyStep;
  }
  return first;
}

}  // namespace anygpu
