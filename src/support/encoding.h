#pragma once

#include <string>

namespace anygpu {

// Turns the bytes of a text file into UTF-8 with "\n" for every line end and no byte-order mark.
// RapidJSON tells UTF-8, UTF-16 and UTF-32 apart. UTF-8 is not validated, so a file name or a
// comment in another 8-bit encoding keeps its bytes.
std::string decode_text(std::string bytes);

}  // namespace anygpu
