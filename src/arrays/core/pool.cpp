#include "arrays/core/pool.h"

#include <algorithm>
#include <bit>

#include "arrays/core/lock.h"
#include "support/error.h"
#include "support/integers.h"

namespace ag {
namespace {

constexpr int64_t kSmallest = 256;
constexpr int64_t kAlwaysKept = int64_t{64} << 20;

}  // namespace

Pool::Lease::Lease(Pool& pool, int64_t bytes)
    : pool_(pool), capacity_(pool.capacity_for(bytes)), buffer_(pool.take(capacity_)) {}

Pool::Lease::~Lease() {
  if (!buffer_) return;
  std::unique_lock lock(pool_.mutex_, std::defer_lock);
  if (!is_forked_child()) lock.lock();  // there, its owner may be gone
  pool_.leased_bytes_ -= capacity_;
  pool_.spare_bytes_ += capacity_;
  pool_.spares_[capacity_].push_back(std::move(buffer_));
}

int64_t Pool::leased_bytes() const {
  const std::lock_guard lock(mutex_);
  return leased_bytes_;
}

// Eight sizes to each power of two.
int64_t Pool::capacity_for(int64_t bytes) const {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  const int64_t rounded = anygpu::round_up(std::max(bytes, kSmallest), std::max(step, kSmallest));
  return std::max(bytes, std::min(rounded, device_.info().max_buffer_bytes));
}

std::shared_ptr<anygpu::Buffer> Pool::take(int64_t capacity) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<anygpu::Buffer> buffer;
  if (const auto fitting = spares_.find(capacity);
      fitting != spares_.end() && !fitting->second.empty()) {
    buffer = std::move(fitting->second.back());
    fitting->second.pop_back();
    spare_bytes_ -= capacity;
  } else {
    if (spare_bytes_ > std::max(kAlwaysKept, 2 * (leased_bytes_ + capacity))) release_spares();
    try {
      buffer = device_.allocate(capacity);
    } catch (const anygpu::TooLarge&) {
      release_spares();
      buffer = device_.allocate(capacity);
    }
  }
  leased_bytes_ += capacity;
  return buffer;
}

void Pool::release_spares() {
  spares_.clear();
  spare_bytes_ = 0;
}

}  // namespace ag
