// The one way in which graphs run, for every front end. The memory budget, range checks, tuning and
// ANYGPU_DEBUG all belong here.
#pragma once

#include "compiler/compile.h"
#include "runtime/check_log.h"
#include "runtime/memory_limits.h"

namespace anygpu {

class NanWatch;

using Buffers = std::vector<std::shared_ptr<Buffer>>;

// An internal graph, such as the known-answer test, ignores the user's settings and has no checks.
enum class Author : uint8_t { user, internal };

// It goes through four steps: plan, load, bind and run. The last two may be repeated.
class CompiledGraph {
 public:
  // Plans it, which builds no kernel and takes no memory for tensors. The device must outlive it.
  // The plan recomputes temporaries if it would not fit the budget beside `reserved_bytes`.
  CompiledGraph(Device& device, std::vector<Port> ports, Precision precision,
                Author author = Author::user, int64_t reserved_bytes = 0);
  ~CompiledGraph();

  // The sizes of the buffers that hold its temporaries.
  const std::vector<int64_t>& slab_bytes() const { return slab_bytes_; }

  // Of the ports' tensors and the temporaries.
  int64_t peak_bytes() const { return peak_bytes_; }

  // Until load().
  const Plan& plan() const { return plan_; }

  // Whether a run may be left unfinished, though the device works: a function on the host may
  // throw, and a loop that does not end must be interrupted.
  bool may_stop_midway() const { return may_stop_midway_; }

  // Null if the graph has no checks.
  const std::shared_ptr<CheckLog>& check_log() const { return check_log_; }

  // Builds the kernels, or fails if the plan exceeds the memory budget. `layout` tells which ports
  // will share a buffer, and at which offsets. Without it, each port has a buffer of its own.
  void load(std::vector<Address> layout = {});

  // Takes a buffer for each port and then for each slab, and holds them until unbind().
  void bind(Buffers buffers);
  void unbind() { buffers_.clear(); }

  // Allocates nothing, and waits only if the device is far behind. A graph whose shapes have
  // stopped changing builds its specialized kernels in one of its runs.
  void run();

  // For an owner that can make the graph again. It frees the plan, which is most of the host memory
  // of a graph with generic kernels. That then becomes outdated where it would be specialized.
  void forget_plan();
  bool is_outdated() const { return is_outdated_; }

  int launch_count() const { return executable_->launch_count(); }

  // Times each launch alone. One within a loop counts for all steps. Leaves the outputs undefined.
  std::vector<LaunchTime> profile();

 private:
  void load_executable();
  void bind_executable();
  void report_first_run();

  Device& device_;
  MemoryBudget budget_;
  Plan plan_;     // kept after load() only while its kernels are generic
  Values nodes_;  // until load(), for a user's graph
  Precision precision_;
  ShapeHistory::Visit visit_;
  std::vector<Address> placeholders_;  // by slot, for as long as the plan
  std::vector<int64_t> slab_bytes_;
  int64_t peak_bytes_ = 0;
  bool may_stop_midway_ = false;
  std::atomic<bool> is_outdated_ = false;
  size_t port_count_;  // without that of the check log, which comes next
  std::shared_ptr<CheckLog> check_log_;

  std::unique_ptr<Executable> executable_;
  std::vector<int64_t> offsets_;      // of the ports
  std::vector<size_t> buffer_order_;  // for each of the executable's buffers, its place in buffers_
  Buffers buffers_;                   // of the ports, the check log and the slabs

  std::vector<Cost> kernel_costs_;
  LoopSchedule loops_;
  std::vector<std::pair<size_t, int64_t>>
      updated_;  // the ports that change in place, and their bytes
  bool is_to_be_timed_ = false;
  std::unique_ptr<NanWatch> nan_watch_;
};

}  // namespace anygpu
