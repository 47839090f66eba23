#include "backends/opencl/buffer.h"

#include <algorithm>

namespace anygpu::opencl {

// OpenCL has no empty buffers.
DeviceBuffer::DeviceBuffer(const Queue& queue, int64_t bytes,
                           std::shared_ptr<ByteCount> bytes_in_use)
    : memory_(queue.create_buffer(CL_MEM_READ_WRITE, std::max<int64_t>(bytes, 1))),
      bytes_(bytes),
      bytes_in_use_(std::move(bytes_in_use)) {
  *bytes_in_use_ += bytes_;
}

cl_mem memory_of(const Buffer& buffer) {
  return dynamic_cast<const DeviceBuffer&>(buffer).handle();
}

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
