// What editors, web pages and Windows do to a .prototxt.
#pragma once

#include <string>
#include <string_view>

namespace anygpu::caffe {

// Doubles the lone backslashes in the fields that hold paths, where "\t" means a folder's "t".
std::string with_paths_escaped(std::string_view text);

// A sentence on why a line that does not parse may be wrong, or nothing.
std::string_view likely_slip(std::string_view line);

}  // namespace anygpu::caffe
