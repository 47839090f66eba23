#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <vector>

namespace anygpu {

// A sequence that allocates nothing for its first `kInline` items. Those are always constructed, so
// an empty Item must be cheap.
template <typename Item, size_t kInline>
class SmallVector {
 public:
  size_t size() const { return spilled_.empty() ? inline_size_ : spilled_.size(); }
  bool empty() const { return size() == 0; }

  Item* begin() { return spilled_.empty() ? inline_.data() : spilled_.data(); }
  const Item* begin() const { return spilled_.empty() ? inline_.data() : spilled_.data(); }
  Item* end() { return begin() + size(); }
  const Item* end() const { return begin() + size(); }
  const Item& operator[](size_t index) const { return begin()[index]; }

  void push_back(Item item) {
    if (spilled_.empty() && inline_size_ < kInline) {
      inline_[inline_size_++] = std::move(item);
      return;
    }
    if (spilled_.empty()) {
      spilled_.reserve(2 * kInline);
      std::ranges::move(inline_, std::back_inserter(spilled_));
      inline_size_ = 0;
    }
    spilled_.push_back(std::move(item));
  }

  void insert(const Item* place, Item item) {
    const ptrdiff_t index = place - begin();
    push_back({});
    std::move_backward(begin() + index, end() - 1, end());
    begin()[index] = std::move(item);
  }

  void erase(Item* place) {
    std::move(place + 1, end(), place);
    if (spilled_.empty()) {
      inline_[--inline_size_] = {};
    } else {
      spilled_.pop_back();
    }
  }

 private:
  std::array<Item, kInline> inline_{};
  size_t inline_size_ = 0;  // 0 once the items have spilled
  std::vector<Item> spilled_;
};

}  // namespace anygpu
