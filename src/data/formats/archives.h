#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace anygpu::data {

// Reads a file, and decompresses it if it holds gzip data, whatever its name.
std::string read_decompressed(const std::filesystem::path& path);

// Returns `path` if that file exists, and otherwise `path` + ".gz" if that one does.
std::optional<std::filesystem::path> find_plain_or_gzipped(const std::filesystem::path& path);

// The content of the file called `name` in any folder of a tar archive.
std::string file_in_tar(std::string_view tar, std::string_view name);

}  // namespace anygpu::data
