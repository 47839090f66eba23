#include "arrays/core/buffer_pool.h"

#include <algorithm>
#include <bit>

#include "arrays/core/lock.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/text.h"

namespace ag {
namespace {

constexpr int64_t kSmallest = 256;
constexpr int64_t kCoarsestSmallStep = int64_t{128} << 10;
constexpr int64_t kTiny = 1024;
constexpr int kTinyBatch = 63;
constexpr int64_t kAlwaysKept = int64_t{64} << 20;

}  // namespace

BufferPool::BufferPool(anygpu::Device& device)
    : device_(device), budget_(anygpu::budget_of(device.info())) {}

std::shared_ptr<anygpu::Buffer> BufferPool::take(int64_t bytes) {
  int64_t capacity = capacity_for(bytes);
  std::shared_ptr<anygpu::Buffer> buffer;
  {
    const std::lock_guard lock(mutex_);
    const auto spare = spares_.lower_bound(capacity);
    if (spare == spares_.end() || spare->first > std::max(capacity, bytes + bytes / 8)) {
      buffer = allocate(capacity);
      if (capacity <= kTiny && !device_.info().shares_host_memory) add_spares(buffer, capacity);
    } else {
      capacity = spare->first;
      buffer = std::move(spare->second.back());
      spare->second.pop_back();
      if (spare->second.empty()) spares_.erase(spare);
      spare_bytes_ -= capacity;
    }
    used_bytes_ += capacity;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  }
  anygpu::Buffer* const pointer = buffer.get();
  return {pointer, [this, capacity, buffer = std::move(buffer)](anygpu::Buffer*) mutable {
            give_back(std::move(buffer), capacity);
          }};
}

int64_t BufferPool::bytes_in_use() const {
  const std::lock_guard lock(mutex_);
  return used_bytes_;
}

int64_t BufferPool::peak_bytes() const {
  const std::lock_guard lock(mutex_);
  return peak_bytes_;
}

void BufferPool::reset_peak() {
  const std::lock_guard lock(mutex_);
  peak_bytes_ = used_bytes_;
}

void BufferPool::trim() {
  const std::lock_guard lock(mutex_);
  release_spares();
}

// Small buffers have eight sizes to each power of two, so that a tensor that grows seldom needs a
// new one. Large buffers are most of the memory, so they have up to 128.
int64_t BufferPool::capacity_for(int64_t bytes) const {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  const int64_t step = std::max({kSmallest, std::min(power / 8, kCoarsestSmallStep), power / 128});
  const int64_t rounded = anygpu::round_up(std::max(bytes, kSmallest), step);
  return std::max(bytes, std::min(rounded, device_.info().max_buffer_bytes));
}

std::shared_ptr<anygpu::Buffer> BufferPool::allocate(int64_t capacity) {
  const int64_t needed = used_bytes_ + capacity;
  if (needed > budget_.bytes) {
    anygpu::fail<anygpu::TooLarge>(
        "cannot allocate {} beside the {} in use: {}. Try a smaller batch",
        anygpu::format_bytes(capacity), anygpu::format_bytes(used_bytes_), budget_.reason);
  }
  if (spare_bytes_ > std::min(std::max(kAlwaysKept, 2 * needed), budget_.bytes - needed)) {
    release_spares();
  }
  try {
    return device_.allocate(capacity);
  } catch (const anygpu::TooLarge&) {
    release_spares();
    return device_.allocate(capacity);
  }
}

// A driver may allocate a buffer only at its first use, and stall the device for that. A loop that
// keeps each step's loss would stall in every step, so tiny buffers are made and used in batches.
void BufferPool::add_spares(const std::shared_ptr<anygpu::Buffer>& like, int64_t capacity) {
  if (used_bytes_ + spare_bytes_ + (kTinyBatch + 1) * capacity > budget_.bytes) return;
  for (int i = 0; i < kTinyBatch; ++i) {
    const auto& spare = spares_[capacity].emplace_back(device_.allocate(capacity));
    spare_bytes_ += capacity;
    device_.copy({like}, {spare}, capacity);
  }
}

void BufferPool::give_back(std::shared_ptr<anygpu::Buffer> buffer, int64_t capacity) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!is_forked_child()) lock.lock();  // there, the thread that held it may be gone
  used_bytes_ -= capacity;
  spare_bytes_ += capacity;
  spares_[capacity].push_back(std::move(buffer));
}

void BufferPool::release_spares() {
  spares_.clear();
  spare_bytes_ = 0;
}

}  // namespace ag
