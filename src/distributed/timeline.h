#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace anygpu::distributed {

// What has happened lately, by the host's clock. Any thread may add to it.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  struct Span {
    int rank;
    std::string track;
    std::string name;
    Clock::time_point start;
    Clock::time_point end;
  };

  void add(Span span) {
    const std::lock_guard lock(mutex_);
    if (spans_.size() == kMostSpans) spans_.pop_front();
    spans_.push_back(std::move(span));
  }

  std::vector<Span> spans() const {
    const std::lock_guard lock(mutex_);
    return {spans_.begin(), spans_.end()};
  }

 private:
  static constexpr size_t kMostSpans = 10000;

  mutable std::mutex mutex_;
  std::deque<Span> spans_;
};

}  // namespace anygpu::distributed
