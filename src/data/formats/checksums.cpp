#include "data/formats/checksums.h"

#include <array>

#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <zlib.h>

#include "support/error.h"

namespace anygpu::data {

uint32_t crc32_checksum(std::string_view bytes, uint32_t before) {
  if (bytes.empty()) return before;  // A null pointer would reset the checksum.
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string sha1_checksum(std::string_view bytes) {
  std::array<uint8_t, SHA_DIGEST_LENGTH> digest{};
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  if (SHA1(start, bytes.size(), digest.data()) == nullptr) fail("OpenSSL cannot compute SHA-1");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace anygpu::data
