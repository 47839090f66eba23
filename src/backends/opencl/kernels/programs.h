// Builds single OpenCL programs.
#pragma once

#include <string>

#include "backends/opencl/queue.h"

namespace anygpu::opencl {

std::string build_options(const Queue& queue);

// The error ends with the driver's whole log.
Handle<cl_program> build_from_source(const Queue& queue, const std::string& source);
Handle<cl_program> build_from_binary(const Queue& queue, const std::string& binary);

// Empty if the driver gives none.
std::string binary_of(cl_program program);

// "\nThe driver's log:\n...", to end an error with. Empty if the driver has nothing to say.
std::string log_of(const Queue& queue, cl_program program);

Handle<cl_kernel> create_kernel(const Queue& queue, cl_program program, const std::string& name);

// How many work-items of this kernel the driver runs in one group.
int64_t group_limit_of(const Queue& queue, cl_kernel kernel);

}  // namespace anygpu::opencl
