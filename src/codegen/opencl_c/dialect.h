// OpenCL C 1.1.
#pragma once

#include "codegen/dialect.h"

namespace anygpu::codegen::opencl_c {

const Dialect& dialect();

// The parts of the dialect that users' own kernels need, and its table of scalar operations.
std::string storage_type(DType dtype, int lanes = 1);
std::string scalar_op_text(ScalarOp op, DType dtype, Lanes arguments);

}  // namespace anygpu::codegen::opencl_c
