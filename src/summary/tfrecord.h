// TFRecord, the framing of event files.
#pragma once

#include <string>
#include <string_view>

namespace anygpu::summary {

// The length and the payload, each followed by its checksum.
std::string tfrecord(std::string_view payload);

}  // namespace anygpu::summary
