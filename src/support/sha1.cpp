#include "support/sha1.h"

#include <array>
#include <bit>
#include <cstdint>

#include <fmt/core.h>

namespace anygpu {
namespace {

constexpr size_t kBlockBytes = 64;
using State = std::array<uint32_t, 5>;

void absorb_block(State& state, const char* block) {
  std::array<uint32_t, 80> words{};
  for (size_t i = 0; i < kBlockBytes; ++i) {
    words[i / 4] = words[i / 4] << 8U | static_cast<uint8_t>(block[i]);
  }
  for (size_t i = 16; i < words.size(); ++i) {
    words[i] = std::rotl(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
  }
  auto [a, b, c, d, e] = state;
  for (size_t i = 0; i < words.size(); ++i) {
    const uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5A827999U
                           : i < 40 ? (b ^ c ^ d) + 0x6ED9EBA1U
                           : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDCU
                                    : (b ^ c ^ d) + 0xCA62C1D6U;
    const uint32_t next = std::rotl(a, 5) + mixed + e + words[i];
    e = d;
    d = c;
    c = std::rotl(b, 30);
    b = a;
    a = next;
  }
  state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d, state[4] + e};
}

// Absorbs the whole blocks and returns the rest.
std::string_view absorb(State& state, std::string_view bytes) {
  for (; bytes.size() >= kBlockBytes; bytes.remove_prefix(kBlockBytes)) {
    absorb_block(state, bytes.data());
  }
  return bytes;
}

}  // namespace

std::string sha1(std::string_view bytes) {
  State state = {0x67452301U, 0xEFCDAB89U, 0x98BADCFEU, 0x10325476U, 0xC3D2E1F0U};
  std::string tail(absorb(state, bytes));
  tail += '\x80';
  while (tail.size() % kBlockBytes != kBlockBytes - 8) tail += '\0';
  const uint64_t bits = uint64_t{bytes.size()} * 8;
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(bits >> shift);
  absorb(state, tail);

  std::string digest;
  for (const uint32_t word : state) digest += fmt::format("{:08x}", word);
  return digest;
}

}  // namespace anygpu
