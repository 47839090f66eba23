// GLSL 4.60 for Vulkan 1.2. Tensors are reached by their addresses, and never by descriptors.
#pragma once

#include "codegen/dialect.h"

namespace anygpu::codegen::glsl {

const Dialect& dialect();

// A kernel's push constants are the number of its first work-group, and then its first integers.
// Its uniform block holds the addresses of its buffers and its table, and then the other integers.
constexpr size_t kPushedIntegers = 31;

// What the device offers beyond that which all kernels need.
struct Features {
  bool has_narrow_storage = false;
  // It can be told to keep NaNs, infinities and signed zeros of this type.
  bool preserves_float32 = false;
  bool preserves_float64 = false;
  bool keeps_denormals = false;  // of float32, and at full speed
};

// The start of every shader. One kernel follows it.
std::string prelude(const Features& features);

// glslang learned cooperative matrices only in version 12.3, and bfloat16 in 15.2. So kernels
// declare their matrix types by SPIR-V's opcode, with one of these numbers in place of the
// component type. Whoever compiles them must replace it.
enum class Component : uint32_t { float32, float16, bfloat16 };

std::string scalar_op_text(ScalarOp op, DType dtype, Lanes arguments);

}  // namespace anygpu::codegen::glsl
