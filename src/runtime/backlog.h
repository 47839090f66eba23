#pragma once

#include <functional>

#include "compiler/ir/plan.h"

namespace anygpu {

// Graphs that are planned but not yet loaded, so that they can be refused together before any takes
// memory or builds a kernel.
class Backlog {
 public:
  void add(const Plan& plan, int64_t feed_bytes, std::function<void()> load);

  // Of the graphs' feeds and temporaries. Their other tensors may be shared.
  int64_t own_bytes() const { return own_bytes_; }
  int64_t largest_tensor_bytes() const { return largest_tensor_bytes_; }

  void load() &&;

 private:
  std::vector<std::function<void()>> loaders_;
  int64_t own_bytes_ = 0;
  int64_t largest_tensor_bytes_ = 0;
};

}  // namespace anygpu
