#pragma once

#include <cstdint>
#include <string>

namespace anygpu::os {

std::string host_name();
std::string processor_name();
int64_t memory_bytes();

// How many processors this process may run on.
int usable_processors();

}  // namespace anygpu::os
