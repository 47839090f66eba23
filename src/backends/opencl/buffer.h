#pragma once

#include <atomic>

#include "backends/opencl/queue.h"
#include "device/device.h"

namespace anygpu::opencl {

using ByteCount = std::atomic<int64_t>;

class DeviceBuffer final : public Buffer {
 public:
  // `bytes_in_use` counts this buffer for as long as it lives.
  DeviceBuffer(const Queue& queue, int64_t bytes, std::shared_ptr<ByteCount> bytes_in_use);
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() override { *bytes_in_use_ -= bytes_; }

  cl_mem handle() const { return memory_.get(); }

 private:
  Handle<cl_mem> memory_;
  int64_t bytes_;
  std::shared_ptr<ByteCount> bytes_in_use_;
};

cl_mem memory_of(const Buffer& buffer);

}  // namespace anygpu::opencl
