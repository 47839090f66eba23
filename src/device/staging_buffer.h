#pragma once

#include <cstddef>
#include <span>

#include "graph/call.h"

namespace anygpu {

// Copies tensors to the host and back, packed end to end, while the device goes on working.
class StagingBuffer {
 public:
  virtual ~StagingBuffer() = default;

  // Both enqueue a copy behind the device's earlier work, and do not wait for it.
  virtual void load(std::span<const Region> tensors) = 0;
  virtual void unload(std::span<const Region> tensors) = 0;

  // Any thread may call these between load() and unload(). They block, but never on work that was
  // enqueued after load().
  virtual void await_loading() const = 0;
  virtual std::span<std::byte> to_host() = 0;
  virtual void to_device() = 0;
};

}  // namespace anygpu
