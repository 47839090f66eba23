#pragma once

#include <atomic>

#include "backends/opencl/queue.h"
#include "device/device.h"
#include "support/non_copyable.h"

namespace anygpu::opencl {

using ByteCount = std::atomic<int64_t>;

class DeviceBuffer final : public Buffer, NonCopyable {
 public:
  // `bytes_in_use` counts this buffer for as long as it lives.
  DeviceBuffer(const Queue& queue, int64_t bytes, std::shared_ptr<ByteCount> bytes_in_use);
  ~DeviceBuffer() override { *bytes_in_use_ -= bytes_; }

  cl_mem handle() const { return memory_.get(); }

 private:
  Handle<cl_mem> memory_;
  int64_t bytes_;
  std::shared_ptr<ByteCount> bytes_in_use_;
};

cl_mem memory_of(const Buffer& buffer);

// Host memory that the driver has pinned itself. Only such memory travels without a wait.
class PinnedMemory : NonCopyable {
 public:
  PinnedMemory(const Queue& queue, cl_mem_flags access, size_t bytes);
  ~PinnedMemory();

  std::byte* data() const { return data_; }

 private:
  const Queue& queue_;
  Handle<cl_mem> buffer_;
  std::byte* data_;
};

}  // namespace anygpu::opencl
