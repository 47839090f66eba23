#include "os/cleanup.h"

#include <mutex>

namespace anygpu::os {
namespace {

struct Registry {
  std::mutex mutex;
  std::list<std::function<void()>> actions;
};

// Never destroyed, so that it outlives every Cleanup.
Registry& registry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

}  // namespace

Cleanup::Cleanup(std::function<void()> action) {
  const std::lock_guard lock(registry().mutex);
  registry().actions.push_front(std::move(action));
  entry_ = registry().actions.begin();
}

Cleanup::~Cleanup() {
  const std::lock_guard lock(registry().mutex);
  registry().actions.erase(entry_);
}

void run_cleanups() {
  registry().mutex.lock();
  for (const auto& action : registry().actions) action();
}

}  // namespace anygpu::os
