// The OpenCL 1.1 functions that we call. They are looked up at run time, so that the program starts
// on a machine without OpenCL.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#define CL_TARGET_OPENCL_VERSION 110
#include <CL/cl.h>

#include "os/library.h"

namespace anygpu::opencl {

// Fails unless `status` is CL_SUCCESS. The error names the call, and the status in words.
void check(cl_int status, std::string_view call);

template <typename Signature>
class Function;

template <typename Result, typename... Parameters>
class Function<Result(Parameters...)> {
 public:
  Function(const os::Library& library, const char* name)
      : name_(name), unchecked_(reinterpret_cast<Pointer>(library.symbol(name))) {}

  // Fails on any status but success. A function that reports through its last parameter is called
  // without that one.
  template <typename... Arguments>
  auto operator()(Arguments... arguments) const {
    if constexpr (std::is_same_v<Result, cl_int>) {
      check(unchecked_(arguments...), name_);
    } else {
      cl_int status = CL_SUCCESS;
      Result result = unchecked_(arguments..., &status);
      check(status, name_);
      return result;
    }
  }

  Result unchecked(Parameters... arguments) const { return unchecked_(arguments...); }

 private:
  using Pointer = Result(CL_API_CALL*)(Parameters...);

  const char* name_;
  Pointer unchecked_;
};

struct Api {
  os::Library library;

#define ANYGPU_OPENCL_FUNCTION(name) \
  Function<decltype(::name)> name { library, #name }
  ANYGPU_OPENCL_FUNCTION(clBuildProgram);
  ANYGPU_OPENCL_FUNCTION(clCreateBuffer);
  ANYGPU_OPENCL_FUNCTION(clCreateCommandQueue);
  ANYGPU_OPENCL_FUNCTION(clCreateContext);
  ANYGPU_OPENCL_FUNCTION(clCreateKernel);
  ANYGPU_OPENCL_FUNCTION(clCreateProgramWithBinary);
  ANYGPU_OPENCL_FUNCTION(clCreateProgramWithSource);
  ANYGPU_OPENCL_FUNCTION(clEnqueueMapBuffer);
  ANYGPU_OPENCL_FUNCTION(clEnqueueNDRangeKernel);
  ANYGPU_OPENCL_FUNCTION(clEnqueueReadBuffer);
  ANYGPU_OPENCL_FUNCTION(clEnqueueUnmapMemObject);
  ANYGPU_OPENCL_FUNCTION(clEnqueueWriteBuffer);
  ANYGPU_OPENCL_FUNCTION(clFinish);
  ANYGPU_OPENCL_FUNCTION(clFlush);
  ANYGPU_OPENCL_FUNCTION(clGetDeviceIDs);
  ANYGPU_OPENCL_FUNCTION(clGetDeviceInfo);
  ANYGPU_OPENCL_FUNCTION(clGetKernelWorkGroupInfo);
  ANYGPU_OPENCL_FUNCTION(clGetPlatformIDs);
  ANYGPU_OPENCL_FUNCTION(clGetPlatformInfo);
  ANYGPU_OPENCL_FUNCTION(clGetProgramBuildInfo);
  ANYGPU_OPENCL_FUNCTION(clGetProgramInfo);
  ANYGPU_OPENCL_FUNCTION(clReleaseCommandQueue);
  ANYGPU_OPENCL_FUNCTION(clReleaseContext);
  ANYGPU_OPENCL_FUNCTION(clReleaseEvent);
  ANYGPU_OPENCL_FUNCTION(clReleaseKernel);
  ANYGPU_OPENCL_FUNCTION(clReleaseMemObject);
  ANYGPU_OPENCL_FUNCTION(clReleaseProgram);
  ANYGPU_OPENCL_FUNCTION(clSetKernelArg);
  ANYGPU_OPENCL_FUNCTION(clWaitForEvents);
#undef ANYGPU_OPENCL_FUNCTION
};

// Fails if this machine has no OpenCL loader.
const Api& api();

struct Release {
  void operator()(cl_command_queue queue) const { api().clReleaseCommandQueue.unchecked(queue); }
  void operator()(cl_context context) const { api().clReleaseContext.unchecked(context); }
  void operator()(cl_event event) const { api().clReleaseEvent.unchecked(event); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel.unchecked(kernel); }
  void operator()(cl_mem memory) const { api().clReleaseMemObject.unchecked(memory); }
  void operator()(cl_program program) const { api().clReleaseProgram.unchecked(program); }
};

// Owns an OpenCL object. None may be static: drivers crash when they are called during exit.
template <typename Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

// A fixed-size answer of one of the clGet...Info functions.
template <typename Answer, typename Getter, typename... Subject>
Answer query(const Getter& getter, Subject... subject) {
  Answer answer{};
  getter(subject..., sizeof answer, &answer, nullptr);
  return answer;
}

// An answer of any length. Drivers refuse a buffer that is too short, so the size is asked first.
template <typename Container, typename Getter, typename... Subject>
Container query_all(const Getter& getter, Subject... subject) {
  size_t bytes = 0;
  getter(subject..., size_t{0}, nullptr, &bytes);
  Container answer;
  answer.resize(bytes / sizeof(typename Container::value_type));
  if (bytes > 0) getter(subject..., bytes, answer.data(), nullptr);
  return answer;
}

}  // namespace anygpu::opencl
