// The warpgroup instructions (wgmma) of compute capability 9.0. NVIDIA's OpenCL compiler refuses
// them in source, because it targets sm_90 and they need sm_90a. So the source has them in
// comments, and they are enabled in the program's binary, which is PTX text. The driver does not
// promise that.
#pragma once

#include <optional>

#include "codegen/opencl_c/functions.h"

namespace anygpu::codegen::opencl_c {

inline constexpr std::string_view kHiddenStart = "/*sm_90a ";

void add_warpgroup_functions(Functions& all);

// Returns nothing unless the binary is PTX for sm_90.
std::optional<std::string> with_warpgroups_enabled(std::string binary);

}  // namespace anygpu::codegen::opencl_c
