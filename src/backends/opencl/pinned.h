#pragma once

#include "backends/opencl/queue.h"

namespace anygpu::opencl {

// Host memory that the driver has pinned itself. Only such memory travels without a wait.
class PinnedMemory {
 public:
  PinnedMemory(const Queue& queue, cl_mem_flags access, size_t bytes);
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;
  ~PinnedMemory();

  std::byte* data() const { return data_; }

 private:
  const Queue& queue_;
  Handle<cl_mem> buffer_;
  std::byte* data_;
};

}  // namespace anygpu::opencl
