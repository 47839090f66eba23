#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

namespace anygpu::data {

// The numbers from 0 to count - 1, again and again. With a seed, each round has an order of its
// own.
class Rounds {
 public:
  Rounds(size_t count, std::optional<uint64_t> seed) : order_(count) {
    std::iota(order_.begin(), order_.end(), 0);
    if (seed) random_.emplace(*seed);
  }

  size_t next() {
    if (position_ == 0 && random_) std::shuffle(order_.begin(), order_.end(), *random_);
    const size_t number = order_[position_];
    position_ = (position_ + 1) % order_.size();
    return number;
  }

 private:
  std::vector<size_t> order_;
  std::optional<std::mt19937_64> random_;
  size_t position_ = 0;
};

}  // namespace anygpu::data
