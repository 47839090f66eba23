#pragma once

#include "backends/vulkan/allocator.h"
#include "backends/vulkan/transfers.h"
#include "codegen/launches.h"

namespace anygpu::vulkan {

// The uniform blocks and the tables of a plan's launches. The blocks hold the buffers' addresses,
// so recorded commands stay valid when a plan gets other buffers.
class ArgumentBuffer : NonCopyable {
 public:
  ArgumentBuffer(std::span<const codegen::Launch* const> launches, std::shared_ptr<Queue> queue,
                 Allocator& allocator, std::shared_ptr<Transfers> transfers);
  ~ArgumentBuffer();

  // By the launches' numbers for their buffers.
  void set_buffers(std::span<Buffer* const> buffers);

  // Sends the blocks if they have changed. That takes its turn in the device's work.
  void upload();

  void bind(VkCommandBuffer commands, size_t launch) const;

 private:
  // Where a block holds the address of a buffer.
  struct Reference {
    size_t word;
    int buffer;
  };

  void create_descriptor(VkDeviceSize largest_block);
  bool set_address(size_t word, VkDeviceAddress address);

  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Transfers> transfers_;
  std::vector<uint32_t> blocks_;
  std::vector<uint32_t> offsets_;  // of each launch's block, in bytes
  std::vector<Reference> references_;
  bool has_changed_ = true;
  std::shared_ptr<Buffer> memory_;
  Handle<VkDescriptorPool> pool_;
  VkDescriptorSet set_ = nullptr;
};

}  // namespace anygpu::vulkan
