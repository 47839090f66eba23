#pragma once

#include "codegen/dialect.h"

namespace anygpu::codegen::opencl_c {

// Defines the names that MatrixUse lists, with AMD's WMMA or Intel's XMX. Several kernels of a
// program may each do so. Empty if the kernel uses no matrix unit.
std::string matrix_definitions(const MatrixUse& use);

// Whether the source has those for XMX.
bool uses_xmx(std::string_view source);

}  // namespace anygpu::codegen::opencl_c
