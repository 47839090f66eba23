#pragma once

#include <chrono>
#include <thread>

namespace anygpu {

// Asks until the answer is yes. A short wait ends at once, and a long one costs little of a core.
template <typename Question>
void spin_wait(const Question& is_over,
               std::chrono::microseconds time_awake = std::chrono::microseconds(200)) {
  const auto bedtime = std::chrono::steady_clock::now() + time_awake;
  while (!is_over()) {
    if (std::chrono::steady_clock::now() < bedtime) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

}  // namespace anygpu
