#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "support/non_copyable.h"

namespace anygpu::cpu {

class ThreadPool : NonCopyable {
 public:
  // Must not throw. `worker` is below size(), and no two running tasks have the same one.
  using Task = std::function<void(int64_t task, int worker)>;

  // The calling thread counts as one of them.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(threads_.size()) + 1; }

  // Returns when tasks [0, count) are done. An interruption drops those that have not begun.
  void run(int64_t count, const Task& task);

 private:
  void serve(int worker);
  void take_tasks(int worker);

  // run() waits for tasks, not for threads, so a thread that is not scheduled delays nothing.
  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<bool> stopping_ = false;
  int64_t count_ = 0;
  const Task* task_ = nullptr;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

}  // namespace anygpu::cpu
