#pragma once

#include <cstdint>

namespace anygpu {

// The words of ANYGPU_DEBUG; see docs/debugging.md.
enum class Debug : uint8_t { graph, plan, kernels, nan, buffers };

// Fails if the variable holds a word that is none of these.
bool is_debugged(Debug aid);

}  // namespace anygpu
