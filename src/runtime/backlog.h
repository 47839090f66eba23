#pragma once

#include "runtime/loading.h"

namespace anygpu {

// Programs that are planned but not yet loaded, so that they can be refused together before any
// takes memory or builds a kernel.
class Backlog {
 public:
  // The result is empty until load().
  std::shared_ptr<const Loaded> add(Device& device, Plan plan, std::vector<Address> addresses,
                                    int64_t feed_bytes);

  // Of the programs' feeds and temporaries. Their other tensors may be shared.
  int64_t own_bytes() const { return own_bytes_; }
  int64_t largest_tensor_bytes() const { return largest_tensor_bytes_; }

  void load() &&;

 private:
  struct Entry {
    Device* device;
    Plan plan;
    std::vector<Address> addresses;
    std::shared_ptr<Loaded> loaded;
  };

  std::vector<Entry> entries_;
  int64_t own_bytes_ = 0;
  int64_t largest_tensor_bytes_ = 0;
};

}  // namespace anygpu
