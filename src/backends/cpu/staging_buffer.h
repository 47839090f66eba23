#pragma once

#include <cstring>
#include <vector>

#include "device/staging_buffer.h"

namespace anygpu::cpu {

// A region's memory is a pointer here, and earlier work is always done.
class HostShuttle final : public StagingBuffer {
 public:
  void load(std::span<const Region> tensors) override {
    cargo_.clear();
    for (const Region& tensor : tensors) {
      cargo_.insert(cargo_.end(), start_of(tensor), start_of(tensor) + tensor.bytes);
    }
  }

  void unload(std::span<const Region> tensors) override {
    const std::byte* next = cargo_.data();
    for (const Region& tensor : tensors) {
      std::memcpy(start_of(tensor), next, tensor.bytes);
      next += tensor.bytes;
    }
  }

  void await_loading() const override {}
  std::span<std::byte> to_host() override { return cargo_; }
  void to_device() override {}

 private:
  static std::byte* start_of(const Region& tensor) {
    return static_cast<std::byte*>(tensor.memory) + tensor.offset;
  }

  std::vector<std::byte> cargo_;
};

}  // namespace anygpu::cpu
