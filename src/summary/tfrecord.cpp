#include "summary/tfrecord.h"

#include <array>
#include <bit>
#include <cstdint>

namespace anygpu::summary {
namespace {

constexpr auto kCrcTable = [] {
  constexpr uint32_t kCastagnoli = 0x82F63B78;
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? kCastagnoli : 0);
    table[byte] = crc;
  }
  return table;
}();

template <typename Word>
std::string little_endian(Word word) {
  std::string bytes;
  for (size_t i = 0; i < sizeof(word); ++i) bytes.push_back(static_cast<char>(word >> (8 * i)));
  return bytes;
}

// Appends the CRC-32C, which the format rotates and offsets.
std::string with_checksum(std::string_view bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  uint32_t crc = ~0U;
  for (const char byte : bytes) crc = (crc >> 8) ^ kCrcTable[static_cast<uint8_t>(crc ^ byte)];
  return std::string(bytes) + little_endian<uint32_t>(std::rotr(~crc, 15) + kMask);
}

}  // namespace

std::string tfrecord(std::string_view payload) {
  return with_checksum(little_endian<uint64_t>(payload.size())) + with_checksum(payload);
}

}  // namespace anygpu::summary
