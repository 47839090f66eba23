#include "backends/opencl/driver/api.h"

#include <array>
#include <cstddef>
#include <cstring>

#include <CL/cl_icd.h>

#include "support/error.h"

namespace anygpu::opencl {
namespace {

struct Status {
  cl_int code;
  std::string_view name;
  std::string_view meaning;
};

#define STATUS(code, meaning) (Status{code, #code, meaning})
constexpr std::array kStatuses = {
    STATUS(CL_DEVICE_NOT_FOUND, "the driver has no device"),
    STATUS(CL_DEVICE_NOT_AVAILABLE, "the device is busy or was reset"),
    STATUS(CL_COMPILER_NOT_AVAILABLE, "the driver has no kernel compiler"),
    STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device is out of memory; try a smaller batch"),
    STATUS(CL_OUT_OF_RESOURCES, "the device is out of memory or registers, or was reset"),
    STATUS(CL_OUT_OF_HOST_MEMORY, "the driver is out of host memory"),
    STATUS(CL_BUILD_PROGRAM_FAILURE, "the driver's compiler refused the source"),
    STATUS(CL_MAP_FAILURE, "the driver could not map a buffer"),
    STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "earlier work failed on the device"),
    STATUS(CL_INVALID_VALUE, "the driver refused an argument"),
    STATUS(CL_INVALID_PLATFORM, "the driver does not know the platform"),
    STATUS(CL_INVALID_DEVICE, "the driver does not know the device"),
    STATUS(CL_INVALID_CONTEXT, "the device was lost or reset"),
    STATUS(CL_INVALID_COMMAND_QUEUE, "the device was lost or reset"),
    STATUS(CL_INVALID_MEM_OBJECT, "the driver does not know a buffer"),
    STATUS(CL_INVALID_BINARY, "the driver refused a compiled program"),
    STATUS(CL_INVALID_BUILD_OPTIONS, "the driver refused the compiler options"),
    STATUS(CL_INVALID_PROGRAM, "the driver does not know the program"),
    STATUS(CL_INVALID_PROGRAM_EXECUTABLE, "the program did not build"),
    STATUS(CL_INVALID_KERNEL_NAME, "the program has no such kernel"),
    STATUS(CL_INVALID_KERNEL_DEFINITION, "the driver refused the kernel's definition"),
    STATUS(CL_INVALID_KERNEL, "the driver does not know the kernel"),
    STATUS(CL_INVALID_ARG_INDEX, "the kernel has no such argument"),
    STATUS(CL_INVALID_ARG_VALUE, "the driver refused a kernel argument"),
    STATUS(CL_INVALID_ARG_SIZE, "a kernel argument has the wrong size"),
    STATUS(CL_INVALID_KERNEL_ARGS, "a kernel argument is missing"),
    STATUS(CL_INVALID_WORK_GROUP_SIZE, "the device cannot run a work-group of this size"),
    STATUS(CL_INVALID_WORK_ITEM_SIZE, "the device cannot run a work-group of this width"),
    STATUS(CL_INVALID_OPERATION, "the driver does not allow this now"),
    STATUS(CL_INVALID_BUFFER_SIZE, "the device cannot hold a buffer of this size"),
    STATUS(CL_INVALID_GLOBAL_WORK_SIZE, "the device cannot run this many work-items"),
    STATUS(CL_PLATFORM_NOT_FOUND_KHR, "the OpenCL loader knows no driver"),
};
#undef STATUS

// Never destroyed, so that it outlives every handle.
std::function<void*(const char*)>& find_exported() {
  static auto* const find = new std::function<void*(const char*)>();
  return *find;
}

}  // namespace

void check(cl_int status, std::string_view call) {
  if (status == CL_SUCCESS) return;
  for (const Status& known : kStatuses) {
    if (known.code == status) fail("{} failed: {} ({})", call, known.meaning, known.name);
  }
  fail("{} failed with the driver's own status {}", call, status);
}

void call_exported_functions(std::function<void*(const char*)> find) {
  if (!find_exported()) find_exported() = std::move(find);
}

void* EntryPoint::address_for(const void* object) const {
  if (exported_ == nullptr && find_exported()) exported_ = find_exported()(name_);
  void* address = exported_;
  if (!find_exported()) {
    const std::byte* table = *static_cast<const std::byte* const*>(object);
    std::memcpy(&address, table + table_offset_, sizeof address);
  }
  if (address == nullptr) fail("the driver has no function {}", name_);
  return address;
}

const Api& api() {
#define ANYGPU_LOCATE(name) {#name, offsetof(cl_icd_dispatch, name)},
  static const Api functions{ANYGPU_OPENCL_FUNCTIONS(ANYGPU_LOCATE)};
#undef ANYGPU_LOCATE
  return functions;
}

}  // namespace anygpu::opencl
