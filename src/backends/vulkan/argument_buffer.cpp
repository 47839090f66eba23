#include "backends/vulkan/argument_buffer.h"

#include <cstring>

#include "support/integers.h"

namespace anygpu::vulkan {
namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);
constexpr size_t kAddressWords = 2;
constexpr int64_t kSmallestBlock = 16;

}  // namespace

ArgumentBuffer::ArgumentBuffer(std::span<const codegen::Launch* const> launches,
                               std::shared_ptr<Queue> queue, Allocator& allocator,
                               std::shared_ptr<Transfers> transfers)
    : queue_(std::move(queue)), transfers_(std::move(transfers)) {
  const int64_t alignment = std::max<int64_t>(
      queue_->context()->physical().limits.minUniformBufferOffsetAlignment, kSmallestBlock);
  std::vector<uint32_t> tables;
  std::vector<std::pair<size_t, int64_t>> table_references;  // a word, and the table's first byte
  int64_t largest_block = alignment;
  for (const codegen::Launch* launch : launches) {
    offsets_.push_back(static_cast<uint32_t>(kWordBytes * blocks_.size()));
    for (const int buffer : launch->buffers) {
      references_.push_back({blocks_.size(), buffer});
      blocks_.resize(blocks_.size() + kAddressWords);
    }
    if (!launch->table.empty()) {
      table_references.emplace_back(blocks_.size(), kWordBytes * tables.size());
      blocks_.resize(blocks_.size() + kAddressWords);
      tables.insert(tables.end(), launch->table.begin(), launch->table.end());
    }
    for (size_t i = codegen::glsl::kPushedIntegers; i < launch->integers.size(); ++i) {
      blocks_.push_back(launch->integers[i]);
    }
    blocks_.resize(round_up(std::ssize(blocks_), alignment / kWordBytes));
    largest_block = std::max(largest_block, kWordBytes * std::ssize(blocks_) - offsets_.back());
  }
  // The last launch's descriptor reaches as far as the largest block would.
  const int64_t first_table = kWordBytes * std::ssize(blocks_) + largest_block;
  memory_ = allocator.allocate(first_table + kWordBytes * std::ssize(tables));
  const Pointer start_of_tables = pointer_to(*memory_) + first_table;
  transfers_->write(start_of_tables, std::as_bytes(std::span(tables)));
  for (const auto& [word, offset] : table_references) {
    set_address(word, (start_of_tables + offset).address());
  }
  create_descriptor(largest_block);
}

ArgumentBuffer::~ArgumentBuffer() {
  queue_->retire(std::shared_ptr<VkDescriptorPool_T>(std::move(pool_)));
}

void ArgumentBuffer::create_descriptor(VkDeviceSize largest_block) {
  const Context& context = *queue_->context();
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
  pool_ = context.create(api().vkCreateDescriptorPool, api().vkDestroyDescriptorPool,
                         {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                          .maxSets = 1,
                          .poolSizeCount = 1,
                          .pPoolSizes = &size},
                         "vkCreateDescriptorPool");
  VkDescriptorSetLayout layout = context.set_layout();
  const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                         pool_.get(), 1, &layout};
  context.check(api().vkAllocateDescriptorSets(context.device(), &info, &set_),
                "vkAllocateDescriptorSets");
  const Pointer start = pointer_to(*memory_);
  const VkDescriptorBufferInfo buffer{start.block->buffer(),
                                      static_cast<VkDeviceSize>(start.offset), largest_block};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set_,
                                   .descriptorCount = 1,
                                   .descriptorType = size.type,
                                   .pBufferInfo = &buffer};
  api().vkUpdateDescriptorSets(context.device(), 1, &write, 0, nullptr);
}

// Returns whether it was another before.
bool ArgumentBuffer::set_address(size_t word, VkDeviceAddress address) {
  const bool differs = std::memcmp(&blocks_[word], &address, sizeof address) != 0;
  std::memcpy(&blocks_[word], &address, sizeof address);
  return differs;
}

void ArgumentBuffer::set_buffers(std::span<Buffer* const> buffers) {
  const std::vector<VkDeviceAddress> addresses = map_to_vector(buffers, [](const Buffer* buffer) {
    return buffer != nullptr ? pointer_to(*buffer).address() : 0;
  });
  for (const auto& [word, buffer] : references_) {
    if (set_address(word, addresses[buffer])) has_changed_ = true;
  }
}

void ArgumentBuffer::upload() {
  if (has_changed_) transfers_->write(pointer_to(*memory_), std::as_bytes(std::span(blocks_)));
  has_changed_ = false;
}

void ArgumentBuffer::bind(VkCommandBuffer commands, size_t launch) const {
  api().vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                queue_->context()->pipeline_layout(), 0, 1, &set_, 1,
                                &offsets_[launch]);
}

}  // namespace anygpu::vulkan
