#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

#include "backends/cpu/routines.h"
#include "os/machine.h"

namespace anygpu::cpu {

// Zeros that start on a cache line, and have the slack that routines need. The system gives a large
// block its pages only when they are first used.
class Memory {
 public:
  explicit Memory(int64_t bytes = 0) : size_(bytes) {
    size_t room = bytes + kSlackBytes + kAlignment;
    block_.reset(start_ = std::calloc(room, 1));
    if (!block_) throw std::bad_alloc();
    std::align(kAlignment, bytes + kSlackBytes, start_, room);
    os::prefer_huge_pages(start_, bytes);
  }

  int64_t size() const { return size_; }

  template <typename Element = std::byte>
  Element* data() const {
    return static_cast<Element*>(start_);
  }

  // Loses the content.
  void reserve(int64_t bytes) {
    if (bytes > size_) *this = Memory(bytes);
  }

 private:
  static constexpr size_t kAlignment = 64;

  struct Free {
    void operator()(void* block) const { std::free(block); }
  };

  std::unique_ptr<void, Free> block_;
  void* start_ = nullptr;
  int64_t size_;
};

}  // namespace anygpu::cpu
