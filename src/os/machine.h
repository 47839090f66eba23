#pragma once

#include <cstdint>
#include <string>

namespace anygpu::os {

std::string host_name();
std::string user_name();  // empty if the system does not tell
std::string processor_name();
int64_t memory_bytes();

// How many processors this process may run on.
int usable_processors();

// Asks for huge pages, where the system gives them only on request. They speed up large tensors.
void prefer_huge_pages(void* start, int64_t bytes);

}  // namespace anygpu::os
