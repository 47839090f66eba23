// Contexts and buffers.
#include <span>

#include <sys/mman.h>
#include <unistd.h>

#include "objects.h"

namespace fake {
namespace {

constexpr size_t kWidestVector = 64;

size_t round_up(size_t bytes, size_t step) {
  return (bytes + step - 1) / step * step;
}

// A buffer that ends where a forbidden page begins.
cl_mem create_guarded(cl_context context, size_t bytes, cl_int* status) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t usable = round_up(bytes, page);
  auto* start = static_cast<char*>(
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (start == MAP_FAILED) return refuse(status, CL_OUT_OF_HOST_MEMORY);
  mprotect(start + usable, page, PROT_NONE);
  cl_mem memory = pocl().clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes,
                                        start + usable - round_up(bytes, kWidestVector), status);
  const auto unmap = [](cl_mem, void* data) {
    const std::unique_ptr<std::span<char>> pages(static_cast<std::span<char>*>(data));
    munmap(pages->data(), pages->size());
  };
  pocl().clSetMemObjectDestructorCallback(memory, unmap, new std::span(start, usable + page));
  return memory;
}

void fill_with_nan(cl_context context, cl_mem memory, size_t bytes) {
  const unsigned char ones = 0xFF;
  cl_command_queue queue = pocl().clCreateCommandQueue(context, pocl_device(), 0, nullptr);
  pocl().clEnqueueFillBuffer(queue, memory, &ones, 1, 0, bytes, 0, nullptr, nullptr);
  pocl().clFinish(queue);
  pocl().clReleaseCommandQueue(queue);
}

}  // namespace
}  // namespace fake

using namespace fake;

cl_context clCreateContext(const cl_context_properties* /*properties*/, cl_uint /*count*/,
                           const cl_device_id* devices,
                           void (* /*notify*/)(const char*, const void*, size_t, void*),
                           void* /*data*/, cl_int* status) {
  cl_device_id device = pocl_device();
  return wrap<Object<cl_context>>(
      pocl().clCreateContext(nullptr, 1, &device, nullptr, nullptr, status),
      std::make_shared<Card>(*object(devices[0]).is));
}

cl_int clReleaseContext(cl_context context) {
  return release<Object<cl_context>>(context, pocl().clReleaseContext);
}

cl_mem clCreateBuffer(cl_context handle, cl_mem_flags flags, size_t bytes, void* content,
                      cl_int* status) {
  const auto& context = object(handle);
  const Settings& device = context.card->is;
  note("buffer " + std::to_string(bytes));
  if (bytes == 0 || device.exceeds("max_buffer", bytes, kMebibyte)) {
    return refuse(status, CL_INVALID_BUFFER_SIZE);
  }
  const bool is_plain = flags == CL_MEM_READ_WRITE;
  cl_mem real = is_plain && device.has("guard_pages")
                    ? create_guarded(context.real, bytes, status)
                    : pocl().clCreateBuffer(context.real, flags, bytes, content, status);
  if (real == nullptr) return nullptr;
  if (is_plain && device.has("dirty_memory")) fill_with_nan(context.real, real, bytes);
  Memory memory;
  memory.bytes = (flags & CL_MEM_ALLOC_HOST_PTR) != 0 ? 0 : bytes;
  context.card->allocated_bytes += memory.bytes;
  return wrap(real, context.card, memory);
}

cl_int clReleaseMemObject(cl_mem memory) {
  object(memory).card->allocated_bytes -= as<Memory>(memory).bytes;
  return release<Memory>(memory, pocl().clReleaseMemObject);
}
