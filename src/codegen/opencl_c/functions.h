// Functions that generated kernels call. Some have a form in NVIDIA's PTX, for cards that have the
// instruction.
#pragma once

#include <string>
#include <string_view>

namespace anygpu::codegen::opencl_c {

// The start of every program. A kernel compiles after it, alone or with others.
std::string prelude();

// The name of the best form of `function`. A compute capability of 0 gives the portable one.
std::string function_name(std::string_view function, int compute_capability);

// Defines the functions that `statements` call. Several kernels of a program may each do so.
std::string definitions_for(std::string_view statements);

}  // namespace anygpu::codegen::opencl_c
