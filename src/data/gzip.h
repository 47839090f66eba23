#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace anygpu::data {

// Unpacks gzip data, and passes any other data through.
std::string unpacked(std::string bytes);

// The content of a file, unpacked if it is gzip data, whatever its name.
std::string read_unpacked(const std::filesystem::path& path);

// `path` if that file exists, else the same with ".gz" added if that does.
std::optional<std::filesystem::path> find_plain_or_gzipped(const std::filesystem::path& path);

// The checksum of gzip, CRC-32. `before` is that of any bytes that came earlier.
uint32_t checksum(std::string_view bytes, uint32_t before = 0);

}  // namespace anygpu::data
