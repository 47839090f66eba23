#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace anygpu {

// A map that forgets the least recently used entry when it is full.
template <typename Key, typename Item>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  // A missing item is value-initialised. The reference lasts until the next call. If an item has to
  // go, `evicted` gets it.
  Item& at(const Key& key, Item* evicted = nullptr) {
    Entry& entry = entries_[key];
    entry.last_use = ++uses_;
    if (entries_.size() > capacity_) {
      const auto last_use = [](const auto& each) { return each.second.last_use; };
      const auto oldest = entries_.extract(std::ranges::min_element(entries_, {}, last_use));
      if (evicted != nullptr) *evicted = std::move(oldest.mapped().item);
    }
    return entry.item;
  }

 private:
  struct Entry {
    Item item = {};
    uint64_t last_use = 0;
  };

  size_t capacity_;
  std::map<Key, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace anygpu
