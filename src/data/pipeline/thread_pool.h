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

// Runs slow jobs, such as decoding images, in batches on several threads.
template <typename Result>
class OrderedThreadPool {
 public:
  using Job = std::function<Result()>;

  // `next_job` is called on next()'s thread, somewhat ahead of need.
  explicit OrderedThreadPool(std::function<Job()> next_job) : next_job_(std::move(next_job)) {}

  // Results and errors come back in the order of their jobs.
  Result next() {
    if (finished_.empty()) run_jobs();
    std::future<Result> result = std::move(finished_.front());
    finished_.pop_front();
    return result.get();
  }

  // Drops up to `count` results that were computed ahead, and returns how many it dropped.
  int64_t drop(int64_t count) {
    count = std::min<int64_t>(count, std::ssize(finished_));
    finished_.erase(finished_.begin(), finished_.begin() + count);
    return count;
  }

 private:
  static constexpr int kMaxThreads = 8;
  static constexpr size_t kJobsPerThread = 8;

  void run_jobs() {
    // Many callers need only the first result, so the first batch has one job.
    const size_t count = std::exchange(has_started_, true) ? threads_ * kJobsPerThread : 1;
    std::vector<std::packaged_task<Result()>> jobs;
    jobs.reserve(count);
    while (jobs.size() < count) jobs.emplace_back(next_job_());
    parallel_for(count, threads_, [&](size_t index) { jobs[index](); });
    for (auto& job : jobs) finished_.push_back(job.get_future());
  }

  std::function<Job()> next_job_;
  size_t threads_ = std::min(os::usable_processors(), kMaxThreads);
  bool has_started_ = false;
  std::deque<std::future<Result>> finished_;
};

}  // namespace anygpu::data
