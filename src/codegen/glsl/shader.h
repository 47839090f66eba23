// Puts the declarations around a kernel's statements.
#pragma once

#include "codegen/dialect.h"

namespace anygpu::codegen::glsl {

// A statement that begins with this is moved out of the function, where GLSL wants it.
constexpr std::string_view kShared = "shared";

// The names of a kernel's arguments, without its sizes.
struct Arguments {
  Lanes addresses;
  Lanes integers;
};

KernelSource shader_source(const KernelFunction& function, Arguments arguments);

}  // namespace anygpu::codegen::glsl
