#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "support/non_copyable.h"

namespace anygpu::data {

// Calls `produce` on a thread of its own, staying up to `depth` batches ahead of next().
// Whatever `produce` refers to must outlive the prefetcher.
template <typename Batch>
class Prefetcher : NonCopyable {
 public:
  explicit Prefetcher(std::function<Batch()> produce, size_t depth = 4)
      : produce_(std::move(produce)), depth_(depth), thread_([this] { fill(); }) {}

  ~Prefetcher() {
    update([&] { stopping_ = true; });
    thread_.join();
  }

  // Batches come in the order they were made. An error in `produce` is thrown here, after the
  // batches that came before it.
  Batch next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || error_; });
    if (ready_.empty()) std::rethrow_exception(error_);
    Batch batch = std::move(ready_.front());
    ready_.pop_front();
    lock.unlock();
    changed_.notify_all();
    return batch;
  }

 private:
  void fill() {
    try {
      while (wait_for_room()) {
        Batch batch = produce_();
        update([&] { ready_.push_back(std::move(batch)); });
      }
    } catch (...) {
      update([&] { error_ = std::current_exception(); });
    }
  }

  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || ready_.size() < depth_; });
    return !stopping_;
  }

  template <typename Change>
  void update(const Change& change) {
    {
      const std::lock_guard lock(mutex_);
      change();
    }
    changed_.notify_all();
  }

  std::function<Batch()> produce_;
  size_t depth_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> ready_;
  std::exception_ptr error_;
  bool stopping_ = false;
  std::thread thread_;  // Last, so that it starts when the rest is ready.
};

}  // namespace anygpu::data
