#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "support/non_copyable.h"

namespace anygpu::distributed {

// A thread that runs jobs in order. After one has thrown, it drops the rest.
class SerialExecutor : NonCopyable {
 public:
  SerialExecutor() : thread_([this] { serve(); }) {}
  ~SerialExecutor();

  void add(std::function<void()> job);

  // Waits for all jobs, and rethrows the exception of one that failed.
  void finish();

  bool is_idle() const;

 private:
  void serve();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;  // the first stays until it is done
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::thread thread_;  // last, so that it starts when the rest is ready
};

}  // namespace anygpu::distributed
