#pragma once

#include <filesystem>

namespace anygpu::os {

// Copies the mode, the access control list and, as far as this user may, the owner and group. It
// does nothing on a file system without these.
void copy_permissions(const std::filesystem::path& from, const std::filesystem::path& to);

// Whether the file exists, and this user may not change it.
bool is_write_protected(const std::filesystem::path& path);

}  // namespace anygpu::os
