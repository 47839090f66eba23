#include "backends/vulkan/allocator.h"

#include <algorithm>

#include "device/debugging.h"
#include "support/error.h"
#include "support/integers.h"

namespace anygpu::vulkan {
namespace {

// A larger buffer gets a block of its own.
constexpr int64_t kLargestShared = int64_t{4} << 20;
constexpr int64_t kSharedBlockBytes = 8 * kLargestShared;

class DeviceBuffer final : public Buffer, NonCopyable {
 public:
  DeviceBuffer(std::shared_ptr<Allocator> allocator, Pointer start, int64_t bytes)
      : allocator_(std::move(allocator)), start_(start), bytes_(bytes) {}

  ~DeviceBuffer() override {
    if (bytes_ > 0) allocator_->release(start_, bytes_);
  }

  const Pointer& start() const { return start_; }

 private:
  std::shared_ptr<Allocator> allocator_;
  Pointer start_;
  int64_t bytes_;
};

}  // namespace

Allocator::~Allocator() {
  for (Block& block : blocks_) queue_->retire(std::move(block.memory));
}

int64_t Allocator::bytes_in_use() const {
  const std::lock_guard lock(mutex_);
  return bytes_in_use_;
}

std::shared_ptr<Buffer> Allocator::allocate(int64_t bytes) {
  bytes = round_up(bytes, kTensorAlignment);
  std::optional<Pointer> start = bytes > 0 ? take_from_gaps(bytes) : Pointer();
  if (!start) {
    const bool is_shared = bytes <= kLargestShared && !is_debugged(Debug::buffers);
    const int64_t size = is_shared ? kSharedBlockBytes : bytes;
    Block block{new_block(size), size, {}};
    if (size > bytes) block.gaps[bytes] = size - bytes;
    start = {block.memory.get()};
    const std::lock_guard lock(mutex_);
    blocks_.push_back(std::move(block));
    bytes_in_use_ += bytes;
  }
  return std::make_shared<DeviceBuffer>(shared_from_this(), *start, bytes);
}

std::optional<Pointer> Allocator::take_from_gaps(int64_t bytes) {
  if (bytes > kLargestShared) return std::nullopt;
  const std::lock_guard lock(mutex_);
  for (Block& block : blocks_) {
    const auto gap =
        std::ranges::find_if(block.gaps, [&](const auto& each) { return each.second >= bytes; });
    if (gap == block.gaps.end()) continue;
    const auto [offset, size] = *gap;
    block.gaps.erase(gap);
    if (size > bytes) block.gaps[offset + bytes] = size - bytes;
    bytes_in_use_ += bytes;
    return Pointer{block.memory.get(), offset};
  }
  return std::nullopt;
}

std::shared_ptr<MemoryBlock> Allocator::new_block(int64_t bytes) {
  const auto make = [&] {
    return std::make_shared<MemoryBlock>(queue_->context(), MemoryBlock::Use::tensors, bytes);
  };
  try {
    return make();
  } catch (const TooLarge&) {
    queue_->finish();  // which frees the retired blocks
    return make();
  }
}

void Allocator::release(const Pointer& start, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes_in_use_ -= bytes;
  const auto block =
      std::ranges::find(blocks_, start.block, [](const Block& each) { return each.memory.get(); });
  auto gap = block->gaps.emplace(start.offset, bytes).first;
  const auto joins_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == block->gaps.end() || first->first + first->second != next->first) return false;
    first->second += next->second;
    block->gaps.erase(next);
    return true;
  };
  joins_next(gap);
  if (gap != block->gaps.begin()) joins_next(std::prev(gap));
  // The first shared block stays, or a lone small buffer would cost an allocation each time.
  const bool stays = block == std::ranges::find(blocks_, kSharedBlockBytes, &Block::bytes);
  if (stays || block->gaps.begin()->second < block->bytes) return;
  queue_->retire(std::move(block->memory));
  blocks_.erase(block);
}

Pointer pointer_to(const Buffer& buffer) {
  return dynamic_cast<const DeviceBuffer&>(buffer).start();
}

Pointer pointer_to(const Address& address) {
  return pointer_to(*address.buffer) + address.offset;
}

Pointer pointer_to(const Region& region) {
  return pointer_to(*static_cast<const Buffer*>(region.memory)) + region.offset;
}

}  // namespace anygpu::vulkan
