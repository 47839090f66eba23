// The entry points that a loader looks for, and the way down to PoCL.
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <locale>

#include <dlfcn.h>

#include "objects.h"

namespace fake {
namespace {

std::atomic<bool> is_exiting = false;
std::atomic<bool> watches_exit = false;

[[noreturn]] void die(const char* reason) {
  std::fprintf(stderr, "fake OpenCL driver: %s\n", reason);
  std::abort();
}

__attribute__((destructor)) void when_unloaded() {
  if (watches_exit && !is_exiting) die("unloaded");
}

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
};

void start_process_wide_faults() {
  if (settings().has("crash_at_exit")) {
    // Unlike atexit's, this handler does not run when the library is unloaded.
    on_exit([](int, void*) { is_exiting = true; }, nullptr);
    watches_exit = true;
  }
  if (settings().has("crash_in_exit_handler")) std::atexit([] { die("crashed during exit"); });
  if (settings().has("comma_locale")) {
    std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
    std::setlocale(LC_NUMERIC, "de_DE.UTF-8");
  }
}

cl_platform_id load_pocl() {
  void* library = dlopen("libpocl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) die("PoCL is not installed");
  const auto find = reinterpret_cast<decltype(&clGetExtensionFunctionAddress)>(
      dlsym(library, "clGetExtensionFunctionAddress"));
  cl_platform_id platform = nullptr;
  reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(find("clIcdGetPlatformIDsKHR"))(1, &platform,
                                                                              nullptr);
  if (platform == nullptr) die("PoCL has no platform");
  start_process_wide_faults();
  return platform;
}

cl_platform_id pocl_platform() {
  static auto* const platform = load_pocl();
  return platform;
}

cl_icd_dispatch make_dispatch() {
  cl_icd_dispatch table{};
#define SERVE(name) table.name = name
  SERVE(clBuildProgram);
  SERVE(clCreateBuffer);
  SERVE(clCreateCommandQueue);
  SERVE(clCreateContext);
  SERVE(clCreateKernel);
  SERVE(clCreateProgramWithBinary);
  SERVE(clCreateProgramWithSource);
  SERVE(clEnqueueCopyBuffer);
  SERVE(clEnqueueFillBuffer);
  SERVE(clEnqueueMapBuffer);
  SERVE(clEnqueueMarker);
  SERVE(clEnqueueNDRangeKernel);
  SERVE(clEnqueueReadBuffer);
  SERVE(clEnqueueUnmapMemObject);
  SERVE(clEnqueueWriteBuffer);
  SERVE(clFinish);
  SERVE(clFlush);
  SERVE(clGetDeviceIDs);
  SERVE(clGetDeviceInfo);
  SERVE(clGetEventInfo);
  SERVE(clGetEventProfilingInfo);
  SERVE(clGetExtensionFunctionAddress);
  SERVE(clGetKernelWorkGroupInfo);
  SERVE(clGetPlatformIDs);
  SERVE(clGetPlatformInfo);
  SERVE(clGetProgramBuildInfo);
  SERVE(clGetProgramInfo);
  SERVE(clReleaseCommandQueue);
  SERVE(clReleaseContext);
  SERVE(clReleaseEvent);
  SERVE(clReleaseKernel);
  SERVE(clReleaseMemObject);
  SERVE(clReleaseProgram);
  SERVE(clSetKernelArg);
  SERVE(clWaitForEvents);
#undef SERVE
  return table;
}

}  // namespace

const cl_icd_dispatch* own_dispatch() {
  static const cl_icd_dispatch table = make_dispatch();
  return &table;
}

const cl_icd_dispatch& pocl() {
  if (is_exiting) die("called during exit");
  return **reinterpret_cast<const cl_icd_dispatch**>(pocl_platform());
}

cl_device_id pocl_device() {
  cl_device_id device = nullptr;
  pocl().clGetDeviceIDs(pocl_platform(), CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  if (device == nullptr) die("PoCL has no device");
  return device;
}

}  // namespace fake

cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return clGetPlatformIDs(room, platforms, count);
}

void* clGetExtensionFunctionAddress(const char* name) {
  const bool is_known = std::string(name) == "clIcdGetPlatformIDsKHR";
  return is_known ? reinterpret_cast<void*>(&clIcdGetPlatformIDsKHR) : nullptr;
}
