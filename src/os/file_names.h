// What this system allows in the names of files.
#pragma once

#include <filesystem>
#include <string>

namespace anygpu::os {

// A relative path, with "_" for each character that names cannot hold here. It keeps "/".
std::string legal_path(std::string path);

// Equal for two paths that this system's usual file system takes for the same.
std::string path_key(const std::filesystem::path& path);

}  // namespace anygpu::os
