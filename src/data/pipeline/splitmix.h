#pragma once

#include <cstdint>

namespace anygpu::data {

// Returns the number at `index` in the SplitMix64 sequence of `seed`. Random access lets a resumed
// run jump straight to its position.
constexpr uint64_t splitmix64(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace anygpu::data
