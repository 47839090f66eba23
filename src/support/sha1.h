#pragma once

#include <string>
#include <string_view>

namespace anygpu {

// The SHA-1 digest in hexadecimal. It names cache entries and detects damaged files.
std::string sha1(std::string_view bytes);

}  // namespace anygpu
