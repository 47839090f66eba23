#pragma once

#include <map>
#include <mutex>

#include "device/device.h"
#include "runtime/memory_limits.h"

namespace ag {

// Keeps buffers for reuse, since drivers are slow to allocate. A device runs its work in order, so
// a buffer may be given out again while earlier work on it is still under way. It is thread-safe.
class BufferPool {
 public:
  explicit BufferPool(anygpu::Device& device);

  // The buffer returns to the pool with its last reference. Fails beyond the memory budget.
  std::shared_ptr<anygpu::Buffer> take(int64_t bytes);

  int64_t bytes_in_use() const;
  int64_t peak_bytes() const;
  int64_t budget_bytes() const { return budget_.bytes; }
  void reset_peak();

  // Gives the buffers that are not in use back to the driver.
  void trim();

 private:
  int64_t capacity_for(int64_t bytes) const;
  std::shared_ptr<anygpu::Buffer> allocate(int64_t capacity);
  void add_spares(const std::shared_ptr<anygpu::Buffer>& like, int64_t capacity);
  void give_back(std::shared_ptr<anygpu::Buffer> buffer, int64_t capacity);
  void release_spares();

  anygpu::Device& device_;
  anygpu::MemoryBudget budget_;
  mutable std::mutex mutex_;
  std::map<int64_t, std::vector<std::shared_ptr<anygpu::Buffer>>> spares_;  // by capacity
  int64_t spare_bytes_ = 0;
  int64_t used_bytes_ = 0;
  int64_t peak_bytes_ = 0;
};

}  // namespace ag
