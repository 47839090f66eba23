#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace anygpu::data {

// Returns the number at `index` in the SplitMix64 sequence of `seed`. Random access lets a resumed
// run jump straight to its position.
constexpr uint64_t splitmix64(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Yields the indices 0 to count - 1, epoch after epoch. With a seed, each epoch is shuffled.
class EpochSampler {
 public:
  EpochSampler(size_t count, std::optional<uint64_t> seed) : order_(count), seed_(seed) {}

  size_t next() {
    if (const uint64_t epoch = taken_ / order_.size(); epoch != shuffled_epoch_) shuffle(epoch);
    return order_[taken_++ % order_.size()];
  }

  void skip(uint64_t count) { taken_ += count; }

 private:
  // std::shuffle would give another order with another compiler's library.
  void shuffle(uint64_t epoch) {
    shuffled_epoch_ = epoch;
    std::iota(order_.begin(), order_.end(), 0);
    if (!seed_) return;
    const uint64_t seed = splitmix64(*seed_, epoch);
    for (size_t i = 1; i < order_.size(); ++i) {
      std::swap(order_[i], order_[splitmix64(seed, i) % (i + 1)]);
    }
  }

  std::vector<size_t> order_;
  std::optional<uint64_t> seed_;
  std::optional<uint64_t> shuffled_epoch_;
  uint64_t taken_ = 0;
};

}  // namespace anygpu::data
