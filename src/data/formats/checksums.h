// Checksums whose algorithm is fixed by stored files or by the publishers of data sets.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace anygpu::data {

// `before` is the checksum of any bytes that came earlier.
uint32_t crc32_checksum(std::string_view bytes, uint32_t before = 0);

// Returns 40 hexadecimal digits.
std::string sha1_checksum(std::string_view bytes);

}  // namespace anygpu::data
