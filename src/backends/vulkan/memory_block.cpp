#include "backends/vulkan/memory_block.h"

#include "support/error.h"

namespace anygpu::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Drivers list the better types first.
uint32_t memory_type_for(const PhysicalDevice& device, MemoryBlock::Use use, uint32_t allowed) {
  std::vector<VkMemoryPropertyFlags> wishes = {kCached, kMappable};
  if (use == MemoryBlock::Use::uploads) wishes = {kMappable};
  if (use == MemoryBlock::Use::tensors) {
    if (!device.listed.info.shares_host_memory) wishes.clear();
    wishes.push_back(0);
  }
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t i = 0; i < device.memory.memoryTypeCount; ++i) {
      const auto [flags, heap] = device.memory.memoryTypes[i];
      const bool is_in_place = use != MemoryBlock::Use::tensors || heap == device.heap;
      if ((allowed >> i & 1U) != 0 && (flags & wish) == wish && is_in_place) return i;
    }
  }
  fail("the driver has no type of memory for buffers");
}

}  // namespace

MemoryBlock::MemoryBlock(std::shared_ptr<const Context> context, Use use, int64_t bytes)
    : context_(std::move(context)) {
  VkDevice device = context_->device();
  buffer_ = context_->create(
      api().vkCreateBuffer, api().vkDestroyBuffer,
      {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
       .size = static_cast<VkDeviceSize>(bytes),
       .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
      "vkCreateBuffer");
  VkMemoryRequirements needs{};
  api().vkGetBufferMemoryRequirements(device, buffer(), &needs);
  const PhysicalDevice& physical = context_->physical();
  const uint32_t type = memory_type_for(physical, use, needs.memoryTypeBits);
  const VkMemoryAllocateFlagsInfo addressable{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                              .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  memory_ = context_->create(
      api().vkAllocateMemory, api().vkFreeMemory,
      {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressable, needs.size, type}, "vkAllocateMemory");
  context_->check(api().vkBindBufferMemory(device, buffer(), memory_.get(), 0),
                  "vkBindBufferMemory");
  const VkBufferDeviceAddressInfo query{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                        buffer()};
  address_ = api().vkGetBufferDeviceAddress(device, &query);

  const VkMemoryPropertyFlags flags = physical.memory.memoryTypes[type].propertyFlags;
  if (use == Use::tensors && !physical.listed.info.shares_host_memory) return;
  if ((flags & kMappable) != kMappable) return;
  void* mapped = nullptr;
  context_->check(api().vkMapMemory(device, memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped),
                  "vkMapMemory");
  mapped_ = static_cast<std::byte*>(mapped);
  is_cached_ = (flags & kCached) == kCached;
}

}  // namespace anygpu::vulkan
