#include "opencl/uploader.h"

#include <algorithm>
#include <cstring>

namespace anygpu::opencl {

Uploader::Uploader(Queue& queue)
    : queue_(queue),
      pinned_(queue.create_buffer(CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, kBlocks * kBlockBytes)),
      blocks_(static_cast<std::byte*>(api().clEnqueueMapBuffer(
          queue.handle(), pinned_.get(), cl_bool{CL_TRUE}, cl_map_flags{CL_MAP_WRITE}, size_t{0},
          kBlocks * kBlockBytes, 0U, nullptr, nullptr))) {}

Uploader::~Uploader() {
  api().clEnqueueUnmapMemObject.unchecked(queue_.handle(), pinned_.get(), blocks_, 0, nullptr,
                                          nullptr);
  api().clFinish.unchecked(queue_.handle());
}

void Uploader::write(cl_mem buffer, size_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += kBlockBytes) {
    const size_t count = std::min(kBlockBytes, bytes.size() - done);
    std::byte* block = blocks_ + next_ * kBlockBytes;
    if (arrivals_[next_]) wait_for(arrivals_[next_]);
    std::memcpy(block, bytes.data() + done, count);

    cl_event arrival = nullptr;
    api().clEnqueueWriteBuffer(queue_.handle(), buffer, cl_bool{CL_FALSE}, offset + done, count,
                               block, 0U, nullptr, &arrival);
    arrivals_[next_].reset(arrival);
    next_ = (next_ + 1) % kBlocks;
    if (count == kBlockBytes) queue_.flush();  // it travels while the next block is filled
  }
}

}  // namespace anygpu::opencl
