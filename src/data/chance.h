#pragma once

#include <cstdint>

namespace anygpu::data {

// The random number at `index` of a seed's sequence, by SplitMix64. Unlike a generator with a
// state, it lets a resumed run go to its place at once.
constexpr uint64_t random_bits(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace anygpu::data
