#pragma once

#include <array>

#include "backends/opencl/buffer.h"

namespace anygpu::opencl {

// Copies to the device without waiting for it. The bytes pass through a ring of pinned blocks.
class Uploader {
 public:
  Uploader(Queue& queue, int64_t max_buffer_bytes);

  // Waits only when every block is still on its way.
  void write(cl_mem buffer, size_t offset, std::span<const std::byte> bytes);

 private:
  static constexpr size_t kBlocks = 8;
  static constexpr size_t kLargestBlock = size_t{1} << 20U;

  Queue& queue_;
  size_t block_bytes_;
  std::array<Handle<cl_event>, kBlocks> arrivals_;
  PinnedMemory blocks_;
  std::mutex mutex_;
  size_t next_ = 0;
};

}  // namespace anygpu::opencl
