#include "distributed/serial_executor.h"

#include "support/interruption.h"

namespace anygpu::distributed {

SerialExecutor::~SerialExecutor() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void SerialExecutor::add(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  changed_.notify_all();
}

void SerialExecutor::finish() {
  for (;; allow_interruption()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::milliseconds(50),
                      [&] { return jobs_.empty() || failure_; });
    if (failure_) std::rethrow_exception(failure_);
    if (jobs_.empty()) return;
  }
}

bool SerialExecutor::is_idle() const {
  const std::lock_guard lock(mutex_);
  return jobs_.empty();
}

void SerialExecutor::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closing_ || !jobs_.empty(); });
    if (is_closing_ || failure_) return;
    const std::function<void()> job = std::move(jobs_.front());
    lock.unlock();
    std::exception_ptr failure;
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    jobs_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace anygpu::distributed
