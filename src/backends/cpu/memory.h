#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "backends/cpu/routines.h"

namespace anygpu::cpu {

// Uninitialised memory that starts on a cache line, and has the slack that routines need.
class Memory {
 public:
  explicit Memory(int64_t bytes = 0)
      : bytes_(static_cast<std::byte*>(::operator new(bytes + kSlackBytes, kAlignment))),
        size_(bytes) {}

  int64_t size() const { return size_; }

  template <typename Element = std::byte>
  Element* data() const {
    return reinterpret_cast<Element*>(bytes_.get());
  }

  // Loses the content.
  void reserve(int64_t bytes) {
    if (bytes > size_) *this = Memory(bytes);
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(std::byte* bytes) const { ::operator delete(bytes, kAlignment); }
  };

  std::unique_ptr<std::byte, Free> bytes_;
  int64_t size_;
};

}  // namespace anygpu::cpu
