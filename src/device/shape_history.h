#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "compiler/ir/plan.h"
#include "support/lru_cache.h"

namespace anygpu {

// The sizes with which each graph has come to a device. The first get specialized kernels. Later
// ones get generic kernels, until they have stopped changing for long enough. It is thread-safe.
class ShapeHistory {
  struct Record;

 public:
  // One graph with one set of sizes.
  class Visit {
   public:
    // Empty if the kernels should be specialized.
    const std::optional<ShapeChange>& change() const { return change_; }

    // Counts a run. Returns true once, when it is time to specialize the kernels after all.
    bool has_settled();

   private:
    friend ShapeHistory;

    std::shared_ptr<Record> record_;
    std::optional<ShapeChange> change_;
    size_t sizes_hash_ = 0;
    int changes_seen_ = 0;
    int64_t quiet_runs_ = 0;
  };

  // `graph` has all nodes, in topological order.
  Visit visit(const Values& graph, Precision precision);

  // From now on, the first sizes of a graph count as a change: other processes bring other sizes,
  // and share their kernels through the disk.
  void expect_changes() { expects_changes_ = true; }

 private:
  std::atomic<bool> expects_changes_ = false;
  std::mutex mutex_;
  LruCache<size_t, std::shared_ptr<Record>> records_{1024};  // by the graph's structure
};

}  // namespace anygpu
