// Repairs or explains the damage that editors, web pages and Windows paths do to a .prototxt.
#pragma once

#include <string>
#include <string_view>

namespace anygpu::caffe {

// Doubles the lone backslashes in path fields, so that "data\train" does not contain a tab.
std::string with_paths_escaped(std::string_view text);

// Returns a hint for a line that does not parse, or an empty string.
std::string_view likely_typo(std::string_view line);

}  // namespace anygpu::caffe
