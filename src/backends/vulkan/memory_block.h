#pragma once

#include <cstddef>

#include "backends/vulkan/context.h"

namespace anygpu::vulkan {

// One allocation of the driver's, with a buffer that covers it.
class MemoryBlock : NonCopyable {
 public:
  enum class Use : uint8_t { tensors, uploads, downloads };

  MemoryBlock(std::shared_ptr<const Context> context, Use use, int64_t bytes);

  VkBuffer buffer() const { return buffer_.get(); }
  VkDeviceAddress address() const { return address_; }

  // Null for tensors, unless the device shares the host's memory.
  std::byte* mapped() const { return mapped_; }

  // Otherwise the host reads it very slowly.
  bool is_cached() const { return is_cached_; }

 private:
  std::shared_ptr<const Context> context_;
  Handle<VkDeviceMemory> memory_;
  Handle<VkBuffer> buffer_;
  VkDeviceAddress address_ = 0;
  std::byte* mapped_ = nullptr;
  bool is_cached_ = false;
};

// A place in a block.
struct Pointer {
  const MemoryBlock* block = nullptr;
  int64_t offset = 0;

  Pointer operator+(int64_t bytes) const { return {block, offset + bytes}; }
  VkDeviceAddress address() const { return block != nullptr ? block->address() + offset : 0; }
  std::byte* mapped() const { return block->mapped() + offset; }
};

}  // namespace anygpu::vulkan
