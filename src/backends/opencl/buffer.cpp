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

}  // namespace anygpu::opencl
