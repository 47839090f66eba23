#pragma once

#include <cstdint>
#include <string_view>

namespace anygpu {

// The words of ANYGPU_DEBUG; see docs/debugging.md.
enum class Debug : uint8_t { graph, plan, kernels, nan, buffers, start, times };

// Fails if the variable holds a word that is none of these.
bool is_debugged(Debug aid);

// For ANYGPU_DEBUG=start: tells how long it has taken to get this done.
void report_milestone(std::string_view done);

}  // namespace anygpu
