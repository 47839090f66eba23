#pragma once

#include <filesystem>

namespace anygpu::os {

// Lets those use `to` who may use `from`: its mode, access list and, as far as this user may set
// them, owner and group. Where a file system has none of these, nothing happens.
void copy_permissions(const std::filesystem::path& from, const std::filesystem::path& to);

// Whether the file exists, and this user may not change it.
bool is_write_protected(const std::filesystem::path& path);

}  // namespace anygpu::os
