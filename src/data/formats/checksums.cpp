#include "data/formats/checksums.h"

#include <array>

#include <fmt/ranges.h>
#include <mbedtls/md.h>
#include <zlib.h>

#include "support/error.h"

namespace anygpu::data {

uint32_t crc32_checksum(std::string_view bytes, uint32_t before) {
  if (bytes.empty()) return before;  // A null pointer would reset the checksum.
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string sha1_checksum(std::string_view bytes) {
  std::array<uint8_t, 20> digest{};
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  const mbedtls_md_info_t* sha1 = mbedtls_md_info_from_type(MBEDTLS_MD_SHA1);
  if (mbedtls_md(sha1, start, bytes.size(), digest.data()) != 0) fail("Mbed TLS has no SHA-1");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace anygpu::data
