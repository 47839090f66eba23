#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "os/machine.h"
#include "support/parallel.h"

namespace anygpu::data {

// Makes things that take long, such as decoded pictures, a few at a time on several threads.
template <typename Product>
class Workshop {
 public:
  using Job = std::function<Product()>;

  // `next_job` is called on next()'s thread, somewhat ahead of need.
  explicit Workshop(std::function<Job()> next_job) : next_job_(std::move(next_job)) {}

  // Products, and the errors of their jobs, come in the jobs' order.
  Product next() {
    if (finished_.empty()) work();
    std::future<Product> product = std::move(finished_.front());
    finished_.pop_front();
    return product.get();
  }

  // Drops up to `count` products that were made ahead of need, and returns how many.
  int64_t drop(int64_t count) {
    count = std::min<int64_t>(count, std::ssize(finished_));
    finished_.erase(finished_.begin(), finished_.begin() + count);
    return count;
  }

 private:
  static constexpr int kMostThreads = 8;
  static constexpr size_t kJobsPerThread = 8;

  void work() {
    // Many users only look at the first product.
    const size_t count = std::exchange(has_started_, true) ? threads_ * kJobsPerThread : 1;
    std::vector<std::packaged_task<Product()>> jobs;
    jobs.reserve(count);
    while (jobs.size() < count) jobs.emplace_back(next_job_());
    in_parallel(count, threads_, [&](size_t index) { jobs[index](); });
    for (auto& job : jobs) finished_.push_back(job.get_future());
  }

  std::function<Job()> next_job_;
  size_t threads_ = std::min(os::usable_processors(), kMostThreads);
  bool has_started_ = false;
  std::deque<std::future<Product>> finished_;
};

}  // namespace anygpu::data
