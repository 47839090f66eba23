#pragma once

#include <string>
#include <string_view>

namespace anygpu::data {

// The content of the file called `name` in any folder of a tar archive.
std::string file_in_tar(std::string_view tar, std::string_view name);

}  // namespace anygpu::data
