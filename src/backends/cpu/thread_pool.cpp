#include "backends/cpu/thread_pool.h"

#include <chrono>

#include "support/interruption.h"

namespace anygpu::cpu {
namespace {

// Kernels follow each other faster than a sleeping thread wakes.
constexpr std::chrono::microseconds kTimeAwake{300};

}  // namespace

// Waits until every thread runs. A thread holds the allocator's lock while it starts, so a fork at
// that moment (to test a driver) could deadlock the child.
ThreadPool::ThreadPool(int threads) {
  std::atomic<int> running = 1;
  for (int worker = 1; worker < threads; ++worker) {
    threads_.emplace_back([this, worker, &running] {
      ++running;
      serve(worker);
    });
  }
  while (running < threads) std::this_thread::yield();
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(int64_t count, const Task& task) {
  allow_interruption();
  if (count == 1) return task(0, 0);
  {
    const std::lock_guard lock(mutex_);
    task_ = &task;
    count_ = count;
    unfinished_ = count;
    unclaimed_ = count;
  }
  wake_.notify_all();
  std::exception_ptr interruption;
  try {
    take_tasks(0);
  } catch (...) {
    interruption = std::current_exception();
    unfinished_ -= unclaimed_.exchange(0);
  }
  while (unfinished_ > 0) std::this_thread::yield();
  if (interruption) std::rethrow_exception(interruption);
}

void ThreadPool::take_tasks(int worker) {
  for (int64_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    (*task_)(count_ - left, worker);
    --unfinished_;
    if (worker == 0) allow_interruption();
    left = unclaimed_;
  }
}

void ThreadPool::serve(int worker) {
  const auto is_needed = [this] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    take_tasks(worker);
    const auto sleep_at = std::chrono::steady_clock::now() + kTimeAwake;
    while (!is_needed() && std::chrono::steady_clock::now() < sleep_at) std::this_thread::yield();
    if (is_needed()) continue;
    std::unique_lock lock(mutex_);
    wake_.wait(lock, is_needed);
  }
}

}  // namespace anygpu::cpu
