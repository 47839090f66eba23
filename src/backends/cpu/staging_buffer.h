#pragma once

#include <cstring>
#include <vector>

#include "device/staging_buffer.h"

namespace anygpu::cpu {

// A region's memory is a pointer here, and earlier work is always done.
class HostStagingBuffer final : public StagingBuffer {
 public:
  void load(std::span<const Region> tensors) override {
    staged_.clear();
    for (const Region& tensor : tensors) {
      staged_.insert(staged_.end(), start_of(tensor), start_of(tensor) + tensor.bytes);
    }
  }

  void unload(std::span<const Region> tensors) override {
    const std::byte* next = staged_.data();
    for (const Region& tensor : tensors) {
      std::memcpy(start_of(tensor), next, tensor.bytes);
      next += tensor.bytes;
    }
  }

  void await_loading() const override {}
  std::span<std::byte> to_host() override { return staged_; }
  void to_device() override {}

 private:
  static std::byte* start_of(const Region& tensor) {
    return static_cast<std::byte*>(tensor.memory) + tensor.offset;
  }

  std::vector<std::byte> staged_;
};

}  // namespace anygpu::cpu
