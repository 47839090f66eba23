#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace anygpu {

// The 128-bit XXH3 hash, as 32 hexadecimal digits. It names cache entries and detects accidental
// damage, and is not cryptographic.
std::string content_hash(std::string_view bytes);

// One step of a quick hash for tables in memory.
constexpr uint64_t hash_combine(uint64_t hash, uint64_t value) {
  return (hash ^ value) * 0x100000001B3U + (hash >> 29U);
}

}  // namespace anygpu
