#include "backends/opencl/pinned.h"

namespace anygpu::opencl {

PinnedMemory::PinnedMemory(const Queue& queue, cl_mem_flags access, size_t bytes)
    : queue_(queue),
      buffer_(queue.create_buffer(access | CL_MEM_ALLOC_HOST_PTR, bytes)),
      data_(static_cast<std::byte*>(api().clEnqueueMapBuffer(
          queue.handle(), buffer_.get(), cl_bool{CL_TRUE}, cl_map_flags{CL_MAP_WRITE}, size_t{0},
          bytes, 0U, nullptr, nullptr))) {}

PinnedMemory::~PinnedMemory() {
  api().clEnqueueUnmapMemObject.unchecked(queue_.handle(), buffer_.get(), data_, 0, nullptr,
                                          nullptr);
  api().clFinish.unchecked(queue_.handle());
}

}  // namespace anygpu::opencl
