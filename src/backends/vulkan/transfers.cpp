#include "backends/vulkan/transfers.h"

#include <cstring>

#include "backends/vulkan/allocator.h"
#include "support/integers.h"

namespace anygpu::vulkan {
namespace {

using Use = MemoryBlock::Use;

// Some drivers copy faster from such offsets.
constexpr int64_t kCopyAlignment = 64;

// The device copies straight into memory that the host can read and write.
class MappedStagingBuffer final : public StagingBuffer, NonCopyable {
 public:
  MappedStagingBuffer(std::shared_ptr<Queue> queue, int64_t bytes)
      : queue_(std::move(queue)),
        memory_(std::make_shared<MemoryBlock>(queue_->context(), Use::downloads,
                                              std::max<int64_t>(bytes, 1))) {}

  ~MappedStagingBuffer() override { queue_->retire(std::move(memory_)); }

  void load(std::span<const Region> tensors) override {
    loaded_bytes_ = 0;
    for (const Region& tensor : tensors) {
      if (tensor.bytes > 0) queue_->copy(pointer_to(tensor), at(loaded_bytes_), tensor.bytes);
      loaded_bytes_ += tensor.bytes;
    }
    loading_ = queue_->submit_for_host();
  }

  void unload(std::span<const Region> tensors) override {
    int64_t done = 0;
    for (const Region& tensor : tensors) {
      if (tensor.bytes > 0) queue_->copy(at(done), pointer_to(tensor), tensor.bytes);
      done += tensor.bytes;
    }
  }

  void await_loading() const override { queue_->wait(loading_); }

  std::span<std::byte> to_host() override {
    await_loading();
    return {memory_->mapped(), static_cast<size_t>(loaded_bytes_)};
  }

  void to_device() override {}

 private:
  Pointer at(int64_t offset) const { return {memory_.get(), offset}; }

  std::shared_ptr<Queue> queue_;
  std::shared_ptr<MemoryBlock> memory_;
  int64_t loaded_bytes_ = 0;
  Queue::Ticket loading_ = 0;
};

}  // namespace

Transfers::Transfers(std::shared_ptr<Queue> queue)
    : queue_(std::move(queue)),
      uploads_(std::make_shared<MemoryBlock>(queue_->context(), Use::uploads, kStagingBytes)),
      downloads_(std::make_shared<MemoryBlock>(queue_->context(), Use::downloads, kStagingBytes)) {}

Transfers::~Transfers() {
  queue_->retire(std::move(uploads_));
  queue_->retire(std::move(downloads_));
}

void Transfers::write(const Pointer& to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  // A busy device may still be reading the old content.
  if (to.block->mapped() != nullptr && queue_->is_idle()) {
    std::memcpy(to.mapped(), bytes.data(), bytes.size());
    return;
  }
  for (int64_t done = 0; done < std::ssize(bytes); done += kSegmentBytes) {
    const std::lock_guard lock(upload_mutex_);
    const int64_t count = std::min(kSegmentBytes, std::ssize(bytes) - done);
    if (filled_ + count > kSegmentBytes) {
      queue_->submit();  // it travels while the next segment is filled
      queue_->wait(last_uses_[(segment_ + 1) % kSegments]);
      segment_ = (segment_ + 1) % kSegments;
      filled_ = 0;
    }
    const Pointer staged{uploads_.get(), static_cast<int64_t>(segment_) * kSegmentBytes + filled_};
    std::memcpy(staged.mapped(), bytes.data() + done, count);
    last_uses_[segment_] = queue_->copy(staged, to + done, count);
    filled_ += round_up(count, kCopyAlignment);
  }
}

void Transfers::read(const Pointer& from, std::span<std::byte> bytes) {
  if (bytes.empty()) return queue_->finish();
  if (from.block->is_cached()) {
    queue_->finish();
    std::memcpy(bytes.data(), from.mapped(), bytes.size());
    return;
  }
  for (int64_t done = 0; done < std::ssize(bytes); done += kStagingBytes) {
    const std::lock_guard lock(download_mutex_);
    const int64_t count = std::min(kStagingBytes, std::ssize(bytes) - done);
    queue_->copy(from + done, {downloads_.get()}, count);
    queue_->finish();
    std::memcpy(bytes.data() + done, downloads_->mapped(), count);
  }
}

std::unique_ptr<StagingBuffer> make_staging_buffer(std::shared_ptr<Queue> queue, int64_t bytes) {
  return std::make_unique<MappedStagingBuffer>(std::move(queue), bytes);
}

}  // namespace anygpu::vulkan
