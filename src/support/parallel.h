#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace anygpu {

// Calls action(0) to action(count - 1), on up to `threads` threads that it starts for the purpose.
// Passes on an exception.
template <typename Action>
void parallel_for(size_t count, size_t threads, const Action& action) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) action(index);
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min(count, threads); ++i) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  for (auto& other : others) other.get();
}

}  // namespace anygpu
