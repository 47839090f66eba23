#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "data/chance.h"

namespace anygpu::data {

// The numbers from 0 to count - 1, again and again. With a seed, each round has an order of its
// own.
class Rounds {
 public:
  Rounds(size_t count, std::optional<uint64_t> seed) : order_(count), seed_(seed) {}

  size_t next() {
    if (const uint64_t round = taken_ / order_.size(); round != arranged_for_) arrange(round);
    return order_[taken_++ % order_.size()];
  }

  void skip(uint64_t count) { taken_ += count; }

 private:
  // std::shuffle would give another order with another compiler's library.
  void arrange(uint64_t round) {
    arranged_for_ = round;
    std::iota(order_.begin(), order_.end(), 0);
    if (!seed_) return;
    const uint64_t seed = random_bits(*seed_, round);
    for (size_t i = 1; i < order_.size(); ++i) {
      std::swap(order_[i], order_[random_bits(seed, i) % (i + 1)]);
    }
  }

  std::vector<size_t> order_;
  std::optional<uint64_t> seed_;
  std::optional<uint64_t> arranged_for_;
  uint64_t taken_ = 0;
};

}  // namespace anygpu::data
