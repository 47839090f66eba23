#pragma once

#include <array>
#include <span>

#include "backends/vulkan/queue.h"
#include "device/staging_buffer.h"

namespace anygpu::vulkan {

// Copies between the host and a device, through staging memory unless the two share theirs. It is
// thread-safe.
class Transfers : NonCopyable {
 public:
  explicit Transfers(std::shared_ptr<Queue> queue);
  ~Transfers();

  // Waits only when all staging memory is still on its way.
  void write(const Pointer& to, std::span<const std::byte> bytes);

  // Waits for all earlier work.
  void read(const Pointer& from, std::span<std::byte> bytes);

 private:
  // The staging memory for uploads is a ring of segments.
  static constexpr size_t kSegments = 8;
  static constexpr int64_t kSegmentBytes = int64_t{1} << 20;
  static constexpr int64_t kStagingBytes = kSegments * kSegmentBytes;

  std::shared_ptr<Queue> queue_;
  std::mutex upload_mutex_;
  std::shared_ptr<MemoryBlock> uploads_;
  std::array<Queue::Ticket, kSegments> last_uses_ = {};
  size_t segment_ = 0;
  int64_t filled_ = 0;  // of that segment
  std::mutex download_mutex_;
  std::shared_ptr<MemoryBlock> downloads_;
};

std::unique_ptr<StagingBuffer> make_staging_buffer(std::shared_ptr<Queue> queue, int64_t bytes);

}  // namespace anygpu::vulkan
