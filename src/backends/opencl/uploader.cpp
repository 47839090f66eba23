#include "backends/opencl/uploader.h"

#include <algorithm>
#include <cstring>

namespace anygpu::opencl {

Uploader::Uploader(Queue& queue, int64_t max_buffer_bytes)
    : queue_(queue),
      block_bytes_(std::min(kLargestBlock, static_cast<size_t>(max_buffer_bytes) / kBlocks)),
      blocks_(queue, CL_MEM_READ_ONLY, kBlocks * block_bytes_) {}

void Uploader::write(cl_mem buffer, size_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += block_bytes_) {
    const std::lock_guard lock(mutex_);
    const size_t count = std::min(block_bytes_, bytes.size() - done);
    std::byte* block = blocks_.data() + next_ * block_bytes_;
    if (arrivals_[next_]) queue_.wait_for(arrivals_[next_]);
    std::memcpy(block, bytes.data() + done, count);
    arrivals_[next_] = queue_.write(buffer, offset + done, {block, count});
    next_ = (next_ + 1) % kBlocks;
    if (count == block_bytes_) queue_.flush();  // it travels while the next block is filled
  }
}

}  // namespace anygpu::opencl
