// Reading files as people save them: with any editor, on any system, or by a download gone wrong.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace anygpu::data {

inline constexpr int64_t kMostTextBytes = int64_t{64} << 20;
inline constexpr int64_t kMostFileBytes = INT32_MAX;

// Refuses what often stands in a file's place: a Git LFS pointer, or a web page.
std::string read_user_file(const std::filesystem::path& path, int64_t most_bytes = kMostFileBytes);

// Reads such a file and decodes it with decode_text().
std::string read_text_file(const std::filesystem::path& path, int64_t most_bytes = kMostTextBytes);

// Where the path `named` leads, which stands in the file `namer`. It is tried from the working
// folder and then beside `namer`, and with backslashes as separators. If nothing is there, `named`.
std::string located(const std::string& named, const std::filesystem::path& namer);

}  // namespace anygpu::data
