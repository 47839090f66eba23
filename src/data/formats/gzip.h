#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace anygpu::data {

// Reads a file, and decompresses it if it holds gzip data, whatever its name.
std::string read_decompressed(const std::filesystem::path& path);

// Returns `path` if that file exists, and otherwise `path` + ".gz" if that one does.
std::optional<std::filesystem::path> find_plain_or_gzipped(const std::filesystem::path& path);

}  // namespace anygpu::data
