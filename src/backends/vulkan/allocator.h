#pragma once

#include <map>
#include <mutex>

#include "backends/vulkan/queue.h"
#include "device/device.h"
#include "graph/call.h"

namespace anygpu::vulkan {

// Cuts buffers out of large blocks, because a driver allocates slowly and may allow only 4,096
// allocations. Freed memory serves the next buffer at once, since all work runs in order. It is
// thread-safe.
class Allocator : public std::enable_shared_from_this<Allocator>, NonCopyable {
 public:
  explicit Allocator(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}
  ~Allocator();

  std::shared_ptr<Buffer> allocate(int64_t bytes);
  int64_t bytes_in_use() const;

  // For a buffer's destructor.
  void release(const Pointer& start, int64_t bytes);

 private:
  struct Block {
    std::shared_ptr<MemoryBlock> memory;
    int64_t bytes;
    std::map<int64_t, int64_t> gaps;  // sizes by offset
  };

  std::optional<Pointer> take_from_gaps(int64_t bytes);
  std::shared_ptr<MemoryBlock> new_block(int64_t bytes);

  std::shared_ptr<Queue> queue_;
  mutable std::mutex mutex_;
  std::vector<Block> blocks_;
  int64_t bytes_in_use_ = 0;
};

// Where a buffer of an Allocator begins. It has no block if the buffer is empty.
Pointer pointer_to(const Buffer& buffer);

Pointer pointer_to(const Address& address);

// A region's `memory` is a Buffer.
Pointer pointer_to(const Region& region);

}  // namespace anygpu::vulkan
