// Functions that generated kernels call. Some have a form in NVIDIA's PTX, for cards that have the
// instruction.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace anygpu::codegen::opencl_c {

// One form of a helper function.
struct Function {
  std::string_view result;
  std::string name;
  std::string_view parameters;
  int compute_capability;  // the lowest that has this form
  std::string body;

  std::string full_name() const {
    return compute_capability > 0 ? name + "_sm" + std::to_string(compute_capability) : name;
  }
};

using Functions = std::vector<Function>;

// The start of every program. A kernel compiles after it, alone or with others.
std::string prelude();

// The name of the best form of `function`. A compute capability of 0 gives the portable one.
std::string function_name(std::string_view function, int compute_capability);

// Defines the functions that `statements` call. Several kernels of a program may each do so.
std::string definitions_for(std::string_view statements);

}  // namespace anygpu::codegen::opencl_c
