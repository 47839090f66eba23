#pragma once

#include "backends/vulkan/context.h"

namespace anygpu::vulkan {

// It has a pool of its own, so any one thread may record it.
class CommandBuffer : NonCopyable {
 public:
  enum class Use : uint8_t { once, replayed };

  explicit CommandBuffer(std::shared_ptr<const Context> context);

  VkCommandBuffer handle() const { return handle_; }

  // Forgets earlier commands. The new ones wait for all work that is submitted before them.
  void begin(Use use);
  void end() const;

  void barrier_between_kernels() const;
  void barrier_between_all() const;
  void barrier_before_host() const;

 private:
  std::shared_ptr<const Context> context_;
  Handle<VkCommandPool> pool_;
  VkCommandBuffer handle_ = nullptr;
};

}  // namespace anygpu::vulkan
