#pragma once

#include <string>
#include <vector>

namespace anygpu::cli {

// Runs the command that `words` name. Through a link that has the name of one of Caffe's tools,
// `program` names it.
void run_command_line(const std::string& program, std::vector<std::string> words);

}  // namespace anygpu::cli
