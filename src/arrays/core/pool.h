#pragma once

#include <map>
#include <mutex>

#include "device/device.h"

namespace ag {

// Keeps buffers for reuse, since drivers are slow to allocate. A device runs its work in order, so
// a buffer may be given out again while earlier work on it is still under way.
class Pool {
 public:
  // Returns its buffer when it goes.
  class Lease {
   public:
    Lease(Pool& pool, int64_t bytes);
    Lease(Lease&&) = default;
    Lease& operator=(Lease&&) = delete;
    ~Lease();

    const std::shared_ptr<anygpu::Buffer>& buffer() const { return buffer_; }

   private:
    Pool& pool_;
    int64_t capacity_;
    std::shared_ptr<anygpu::Buffer> buffer_;
  };

  explicit Pool(anygpu::Device& device) : device_(device) {}

  int64_t leased_bytes() const;

 private:
  int64_t capacity_for(int64_t bytes) const;
  std::shared_ptr<anygpu::Buffer> take(int64_t capacity);
  void release_spares();

  anygpu::Device& device_;
  mutable std::mutex mutex_;  // a lease may end on any thread, without the arrays' lock
  std::map<int64_t, std::vector<std::shared_ptr<anygpu::Buffer>>> spares_;  // by capacity
  int64_t spare_bytes_ = 0;
  int64_t leased_bytes_ = 0;
};

}  // namespace ag
