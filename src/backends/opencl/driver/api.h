// The OpenCL 1.1 functions that we call. They are looked up at run time, so that the program starts
// on a machine without OpenCL.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#define CL_TARGET_OPENCL_VERSION 110
#include <CL/cl.h>

namespace anygpu::opencl {

// Fails unless `status` is CL_SUCCESS. The error names the call, and the status in words.
void check(cl_int status, std::string_view call);

// What a loader answers when it knows no driver, and a driver that finds no card.
constexpr cl_int kNoPlatform = -1001;

// By default a call goes to the driver that made its first object, through the table of functions
// that every such object starts with. From now on, calls go to what `find` returns for their name.
void call_exported_functions(std::function<void*(const char*)> find);

class EntryPoint {
 public:
  EntryPoint(const char* name, size_t table_offset) : name_(name), table_offset_(table_offset) {}

  const char* name() const { return name_; }
  void* address_for(const void* object) const;

 private:
  const char* name_;
  size_t table_offset_;
  mutable std::atomic<void*> exported_ = nullptr;
};

// The first OpenCL object among a call's arguments, which may be in a list.
template <typename First, typename... Rest>
const void* first_object([[maybe_unused]] First first, [[maybe_unused]] Rest... rest) {
  using Pointee = std::remove_pointer_t<First>;
  if constexpr (std::is_class_v<Pointee>) {
    return first;
  } else if constexpr (std::is_pointer_v<Pointee>) {
    return *first;
  } else {
    return first_object(rest...);
  }
}

template <typename Signature>
class Function;

template <typename Result, typename... Parameters>
class Function<Result(Parameters...)> : EntryPoint {
 public:
  using EntryPoint::EntryPoint;
  using EntryPoint::name;

  // Fails on any status but success. A function that reports through its last parameter is called
  // without that one.
  template <typename... Arguments>
  auto operator()(Arguments... arguments) const {
    if constexpr (std::is_same_v<Result, cl_int>) {
      check(unchecked(arguments...), name());
    } else {
      cl_int status = CL_SUCCESS;
      Result result = unchecked(arguments..., &status);
      check(status, name());
      return result;
    }
  }

  Result unchecked(Parameters... arguments) const {
    using Pointer = Result(CL_API_CALL*)(Parameters...);
    return reinterpret_cast<Pointer>(address_for(first_object(arguments...)))(arguments...);
  }
};

#define ANYGPU_OPENCL_FUNCTIONS(EACH) \
  EACH(clBuildProgram)                \
  EACH(clCreateBuffer)                \
  EACH(clCreateCommandQueue)          \
  EACH(clCreateContext)               \
  EACH(clCreateKernel)                \
  EACH(clCreateProgramWithBinary)     \
  EACH(clCreateProgramWithSource)     \
  EACH(clEnqueueCopyBuffer)           \
  EACH(clEnqueueMapBuffer)            \
  EACH(clEnqueueMarker)               \
  EACH(clEnqueueNDRangeKernel)        \
  EACH(clEnqueueReadBuffer)           \
  EACH(clEnqueueUnmapMemObject)       \
  EACH(clEnqueueWriteBuffer)          \
  EACH(clFinish)                      \
  EACH(clFlush)                       \
  EACH(clGetDeviceIDs)                \
  EACH(clGetDeviceInfo)               \
  EACH(clGetEventInfo)                \
  EACH(clGetKernelWorkGroupInfo)      \
  EACH(clGetPlatformInfo)             \
  EACH(clGetProgramBuildInfo)         \
  EACH(clGetProgramInfo)              \
  EACH(clReleaseCommandQueue)         \
  EACH(clReleaseContext)              \
  EACH(clReleaseEvent)                \
  EACH(clReleaseKernel)               \
  EACH(clReleaseMemObject)            \
  EACH(clReleaseProgram)              \
  EACH(clSetKernelArg)                \
  EACH(clWaitForEvents)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is being declared.
#define ANYGPU_DECLARE(name) Function<decltype(::name)> name;
  ANYGPU_OPENCL_FUNCTIONS(ANYGPU_DECLARE)
#undef ANYGPU_DECLARE
};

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

// Lists ids through a function with the parameters (capacity, ids, count).
template <typename Id, typename Getter>
std::vector<Id> list_ids(const Getter& getter) {
  cl_uint count = 0;
  getter(0, nullptr, &count);
  std::vector<Id> ids(count);
  if (count > 0) getter(count, ids.data(), nullptr);
  return ids;
}

}  // namespace anygpu::opencl
