#pragma once

#include <string>
#include <string_view>

namespace anygpu {

// The 128-bit XXH3 hash, as 32 hexadecimal digits. It names cache entries and detects accidental
// damage, and is not cryptographic.
std::string content_hash(std::string_view bytes);

}  // namespace anygpu
