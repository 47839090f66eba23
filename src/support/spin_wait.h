#pragma once

#include <chrono>
#include <thread>

namespace anygpu {

// Polls until `is_over()` is true. It yields at first and sleeps after `spin_time`, so a short wait
// ends promptly and a long one uses little CPU.
template <typename Predicate>
void spin_wait(const Predicate& is_over,
               std::chrono::microseconds spin_time = std::chrono::microseconds(200)) {
  const auto spin_end = std::chrono::steady_clock::now() + spin_time;
  while (!is_over()) {
    if (std::chrono::steady_clock::now() < spin_end) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

}  // namespace anygpu
