// Keeps a command from overwriting a file that it reads, however each of them is named.
#pragma once

#include <filesystem>

namespace anygpu::os {

// The command will write this file. From now on, check_input() refuses it.
void declare_output(const std::filesystem::path& path);

// Call this before reading a file. It fails if the file is a declared output.
void check_input(const std::filesystem::path& path);

// Whether both exist, and are one file or folder.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace anygpu::os
