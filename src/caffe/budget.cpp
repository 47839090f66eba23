#include "caffe/budget.h"

#include <algorithm>

#include "device/dry_device.h"
#include "runtime/batch_search.h"
#include "runtime/checks.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

struct Budget {
  int64_t bytes;
  std::string reason;
};

Budget budget_of(const DeviceInfo& device, std::optional<int64_t> limit) {
  if (limit && *limit < memory_budget(device))
    return {*limit, "the limit is " + format_bytes(*limit)};
  return {memory_budget(device), describe_budget(device)};
}

// The arena's unused room counts only as far as the device has none for it above the limit.
int64_t needed_bytes(const Workspace& workspace, const Budget& budget) {
  const int64_t outside = memory_budget(workspace.device->info()) - budget.bytes;
  const Arena& arena = workspace.arena;
  return std::max(arena.used_bytes(), arena.allocated_bytes() - outside) +
         workspace.backlog->own_bytes();
}

// Says why a run does not fit, and what would.
class Adviser {
 public:
  Adviser(const Workspace& real, Budget budget, const SetUp& set_up)
      : real_(real), budget_(std::move(budget)), set_up_(set_up) {}

  std::string advice() const {
    const Outcome whole = rehearse(INT64_MAX);
    // A net whose shapes suit only its own batch fails otherwise than by size.
    bool is_rigid = false;
    const int64_t batch = largest_batch(whole.batch, [&](int64_t smaller) -> std::optional<double> {
      try {
        return rehearse(smaller).share;
      } catch (const Error&) {
        is_rigid = true;
        return std::nullopt;
      }
    });
    if (is_rigid) return whole.problem + "\nTry a smaller batch.";
    if (batch > 0)
      return fmt::format("{}\nThe largest batch that fits is {}.", whole.problem, batch);
    return fmt::format("{}\nNo batch fits. With a batch of 1, {}", whole.problem,
                       rehearse(1).problem);
  }

 private:
  struct Outcome {
    int64_t batch = 0;
    std::optional<double> share;  // of the budget, or of one buffer if that is tighter
    std::string problem;          // if it does not fit
  };

  Outcome rehearse(int64_t batch_limit) const {
    const Device& device = *real_.device;
    Workspace workspace(open_dry_device(device.info(), device.target(), [](auto&, auto&) {}), 0);
    workspace.precision = real_.precision;
    workspace.open_source = real_.open_source;
    workspace.backlog = std::make_unique<Backlog>();
    const Rehearsal& rehearsal = workspace.rehearsal.emplace(Rehearsal{batch_limit});
    try {
      set_up_(workspace);
    } catch (const TooLarge& error) {
      return {rehearsal.largest_batch, std::nullopt, error.what()};
    }
    const auto ratio = [](int64_t a, int64_t b) {
      return static_cast<double>(a) / static_cast<double>(b);
    };
    const int64_t bytes = needed_bytes(workspace, budget_);
    return {
        rehearsal.largest_batch,
        std::max(ratio(bytes, budget_.bytes),
                 ratio(workspace.backlog->largest_tensor_bytes(), device.info().max_buffer_bytes)),
        fmt::format("the run needs {} of memory, but {}.", format_bytes(bytes), budget_.reason)};
  }

  const Workspace& real_;
  Budget budget_;
  const SetUp& set_up_;
};

}  // namespace

std::shared_ptr<void> plan_within_budget(Workspace& workspace, std::optional<int64_t> limit,
                                         const SetUp& set_up) {
  const Budget budget = budget_of(workspace.device->info(), limit);
  workspace.arena.limit_to(budget.bytes);
  workspace.backlog = std::make_unique<Backlog>();
  try {
    std::shared_ptr<void> job = set_up(workspace);
    if (needed_bytes(workspace, budget) <= budget.bytes) {
      workspace.arena.limit_to(INT64_MAX);
      return job;
    }
  } catch (const TooLarge&) {  // NOLINT(bugprone-empty-catch): the advice tells the whole need
  }
  throw TooLarge(Adviser(workspace, budget, set_up).advice());
}

}  // namespace anygpu::caffe
