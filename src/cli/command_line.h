#pragma once

#include <string>
#include <vector>

namespace anygpu::cli {

// Runs the command that `words` name. They do not include the program's name.
void run_command_line(const std::vector<std::string>& words);

}  // namespace anygpu::cli
