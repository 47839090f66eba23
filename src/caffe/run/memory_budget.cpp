#include "caffe/run/memory_budget.h"

#include <algorithm>

#include "device/dry_device.h"
#include "runtime/batch_search.h"
#include "runtime/memory_limits.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

// The arena's unused space counts only where it does not fit between the limit and the device's own
// budget.
int64_t needed_bytes(const Workspace& workspace, const MemoryBudget& budget) {
  const int64_t outside = memory_budget(workspace.device->info()) - budget.bytes;
  const Arena& arena = workspace.arena;
  return std::max(arena.used_bytes(), arena.allocated_bytes() - outside) +
         workspace.backlog->own_bytes();
}

// Says why a run does not fit, and what would.
class MemoryAdvisor {
 public:
  MemoryAdvisor(const Workspace& real, MemoryBudget budget, const SetUp& set_up)
      : real_(real), budget_(std::move(budget)), set_up_(set_up) {}

  std::string advice() const {
    const Outcome whole = dry_run_with(INT64_MAX);
    // A net whose shapes depend on its batch size fails with another error than TooLarge.
    bool has_fixed_batch = false;
    const int64_t batch = largest_batch(whole.batch, [&](int64_t smaller) -> std::optional<double> {
      try {
        return dry_run_with(smaller).share;
      } catch (const Error&) {
        has_fixed_batch = true;
        return std::nullopt;
      }
    });
    if (has_fixed_batch) return whole.problem + "\nTry a smaller batch.";
    if (batch > 0)
      return fmt::format("{}\nThe largest batch that fits is {}.", whole.problem, batch);
    return fmt::format("{}\nNo batch fits. With a batch of 1, {}", whole.problem,
                       dry_run_with(1).problem);
  }

 private:
  struct Outcome {
    int64_t batch = 0;
    std::optional<double> share;  // of the budget, or of one buffer if that is tighter
    std::string problem;          // if it does not fit
  };

  Outcome dry_run_with(int64_t batch_limit) const {
    const Device& device = *real_.device;
    Workspace workspace(open_dry_device(device.info(), device.target(), [](auto&, auto&) {}), 0);
    workspace.precision = real_.precision;
    workspace.open_source = real_.open_source;
    workspace.backlog = std::make_unique<Backlog>();
    const DryRun& dry_run = workspace.dry_run.emplace(DryRun{batch_limit});
    try {
      set_up_(workspace);
    } catch (const TooLarge& error) {
      return {dry_run.largest_batch, std::nullopt, error.what()};
    }
    const auto ratio = [](int64_t a, int64_t b) {
      return static_cast<double>(a) / static_cast<double>(b);
    };
    const int64_t bytes = needed_bytes(workspace, budget_);
    return {
        dry_run.largest_batch,
        std::max(ratio(bytes, budget_.bytes),
                 ratio(workspace.backlog->largest_tensor_bytes(), device.info().max_buffer_bytes)),
        fmt::format("the run needs {} of memory, but {}.", format_bytes(bytes), budget_.reason)};
  }

  const Workspace& real_;
  MemoryBudget budget_;
  const SetUp& set_up_;
};

}  // namespace

std::shared_ptr<void> plan_within_budget(Workspace& workspace, std::optional<int64_t> limit,
                                         const SetUp& set_up) {
  const MemoryBudget budget = budget_of(workspace.device->info(), limit);
  workspace.arena.limit_to(budget.bytes);
  workspace.backlog = std::make_unique<Backlog>();
  try {
    std::shared_ptr<void> job = set_up(workspace);
    if (needed_bytes(workspace, budget) <= budget.bytes) {
      workspace.arena.limit_to(INT64_MAX);
      return job;
    }
  } catch (const TooLarge&) {  // NOLINT(bugprone-empty-catch): the advisor reports it below
  }
  throw TooLarge(MemoryAdvisor(workspace, budget, set_up).advice());
}

}  // namespace anygpu::caffe
