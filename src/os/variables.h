#pragma once

#include <map>
#include <string>

namespace anygpu::os {

// Every environment variable, the empty ones included.
std::map<std::string, std::string> all_variables();

// For this process and its children.
void set_variable(const char* name, const std::string& value);

}  // namespace anygpu::os
