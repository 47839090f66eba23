#pragma once

#include <string>
#include <vector>

namespace anygpu::cli {

// Runs the command that `words` name. If `program` is a link named after one of Caffe's tools, it
// runs that tool.
void run_command_line(const std::string& program, std::vector<std::string> words);

}  // namespace anygpu::cli
