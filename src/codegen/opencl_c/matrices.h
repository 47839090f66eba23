#pragma once

#include "codegen/dialect.h"

namespace anygpu::codegen::opencl_c {

// Defines the names that MatrixUse lists, with AMD's WMMA or Intel's XMX. Several kernels of a
// program may each do so. Empty if the kernel uses no matrix unit.
std::string matrix_definitions(const MatrixUse& use);

}  // namespace anygpu::codegen::opencl_c
