// Reads users' files, which may come from any editor, any system or a failed download.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace anygpu::data {

inline constexpr int64_t kMaxTextBytes = int64_t{64} << 20;
inline constexpr int64_t kMaxFileBytes = INT32_MAX;

// Fails if the bytes are a Git LFS pointer or a web page, as a failed download often leaves.
void refuse_placeholder(std::string_view bytes, const std::filesystem::path& path);

// Reads a file, and refuses such a placeholder.
std::string read_user_file(const std::filesystem::path& path, int64_t max_bytes = kMaxFileBytes);

// Reads such a file and decodes it with decode_text().
std::string read_text_file(const std::filesystem::path& path, int64_t max_bytes = kMaxTextBytes);

// Resolves a path that appears in the file `referrer`. It is tried from the working folder and then
// beside `referrer`, each also with backslashes as separators. Returns `named` if nothing is found.
std::string resolve_path(const std::string& named, const std::filesystem::path& referrer);

}  // namespace anygpu::data
