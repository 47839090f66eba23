#pragma once

#include <cstddef>
#include <span>

#include "graph/call.h"

namespace anygpu {

// Carries tensors to the host and back, packed end to end, while the device goes on working.
class StagingBuffer {
 public:
  virtual ~StagingBuffer() = default;

  // For the device's thread. Both take their turn in its work, and wait for nothing.
  virtual void load(std::span<const Region> tensors) = 0;
  virtual void unload(std::span<const Region> tensors) = 0;

  // Between those two, for any thread. They all wait, but not for the device's later work.
  virtual void await_loading() const = 0;
  virtual std::span<std::byte> to_host() = 0;
  virtual void to_device() = 0;
};

}  // namespace anygpu
