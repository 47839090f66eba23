#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace anygpu::vulkan {

using Spirv = std::vector<uint32_t>;

// Compiles a compute shader with glslang. The driver may then neither reorder nor fuse its float
// arithmetic. Any thread may call this.
Spirv compile_glsl(const std::string& source);

// It changes whenever compile_glsl() may give another result.
std::string compiler_version();

}  // namespace anygpu::vulkan
