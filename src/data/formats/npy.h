// NumPy's .npy files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/formats/record.h"

namespace anygpu::data {

// Whether the bytes start like such a file.
bool is_npy(std::string_view bytes);

// Of booleans, integers or real floats, in either byte order and either layout.
Array decode_npy(std::string_view bytes);

// Errors name the file.
Array read_npy(const std::filesystem::path& path);

// As float32.
std::string encode_npy(const Array& array);

}  // namespace anygpu::data
