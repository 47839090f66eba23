// TFRecord, the framing of event files.
#pragma once

#include <string>
#include <string_view>

namespace anygpu::summary {

// The payload behind its length, each with a checksum.
std::string framed(std::string_view payload);

}  // namespace anygpu::summary
