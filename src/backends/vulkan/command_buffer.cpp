#include "backends/vulkan/command_buffer.h"

namespace anygpu::vulkan {
namespace {

constexpr VkPipelineStageFlags kKernels = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kKernelsAndCopies = kKernels | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

void barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkAccessFlags writes,
             VkPipelineStageFlags after, VkAccessFlags accesses) {
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, accesses};
  api().vkCmdPipelineBarrier(commands, before, after, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace

CommandBuffer::CommandBuffer(std::shared_ptr<const Context> context)
    : context_(std::move(context)),
      pool_(context_->create(api().vkCreateCommandPool, api().vkDestroyCommandPool,
                             {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                              .queueFamilyIndex = context_->physical().queue_family},
                             "vkCreateCommandPool")) {
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                         pool_.get(), VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  context_->check(api().vkAllocateCommandBuffers(context_->device(), &info, &handle_),
                  "vkAllocateCommandBuffers");
}

void CommandBuffer::begin(Use use) {
  context_->check(api().vkResetCommandPool(context_->device(), pool_.get(), 0),
                  "vkResetCommandPool");
  VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  info.flags = use == Use::once ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                                : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  context_->check(api().vkBeginCommandBuffer(handle_, &info), "vkBeginCommandBuffer");
  barrier_between_all();
}

void CommandBuffer::end() const {
  context_->check(api().vkEndCommandBuffer(handle_), "vkEndCommandBuffer");
}

void CommandBuffer::barrier_between_kernels() const {
  barrier(handle_, kKernels, VK_ACCESS_SHADER_WRITE_BIT, kKernels,
          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

void CommandBuffer::barrier_between_all() const {
  barrier(handle_, kKernelsAndCopies, kWrites, kKernelsAndCopies,
          kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT |
              VK_ACCESS_TRANSFER_READ_BIT);
}

void CommandBuffer::barrier_before_host() const {
  barrier(handle_, kKernelsAndCopies, kWrites, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

}  // namespace anygpu::vulkan
