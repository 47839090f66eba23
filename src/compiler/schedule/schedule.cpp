#include "compiler/schedule/schedule.h"

#include <numeric>
#include <utility>

#include "graph/call.h"

namespace anygpu {
namespace {

// Beyond this many values, the cost of a launch no longer matters.
constexpr int64_t kSmallKernelValues = int64_t{1} << 22;

bool is_small(const Kernel& kernel) {
  if (const auto* scatter = std::get_if<ScatterWork>(&kernel.work))
    return scatter->count <= kSmallKernelValues;
  const auto* reduce = std::get_if<ReduceWork>(&kernel.work);
  const int64_t values = kernel.elements * (reduce != nullptr ? reduce->shape.terms : 1);
  return (reduce != nullptr || std::holds_alternative<MapWork>(kernel.work)) &&
         values <= kSmallKernelValues;
}

// A kernel's priority is its index. An urgent kernel takes the priority of its last dependency.
std::vector<int> priorities_of(const std::vector<Kernel>& kernels,
                               const std::vector<std::set<int>>& after) {
  std::vector<int> priorities(kernels.size());
  std::iota(priorities.begin(), priorities.end(), 0);
  for (size_t i = 0; i < kernels.size(); ++i) {
    const auto* call = std::get_if<CallWork>(&kernels[i].work);
    if (call == nullptr || !call->callee->is_urgent) continue;
    priorities[i] = 0;
    for (const int before : after[i]) priorities[i] = std::max(priorities[i], priorities[before]);
  }
  return priorities;
}

// List scheduling: tracks the unscheduled kernels and their unscheduled dependencies.
class ListScheduler {
 public:
  ListScheduler(const std::vector<Kernel>& kernels, std::vector<std::set<int>> after)
      : priorities_(priorities_of(kernels, after)),
        blockers_(std::move(after)),
        followers_(kernels.size()) {
    for (int i = 0; i < std::ssize(kernels); ++i) {
      waiting_.insert(i);
      if (!is_small(kernels[i])) large_.emplace(priorities_[i], i);
      for (const int before : blockers_[i]) followers_[before].push_back(i);
      note_if_ready(i);
    }
  }

  bool empty() const { return waiting_.empty(); }

  // One large kernel, or all the small ones that are ready.
  std::set<int> take_stage() {
    const int next = most_urgent();
    std::set<int> chosen = large_.erase({priorities_[next], next}) > 0
                               ? std::set{next}
                               : std::exchange(ready_small_, {});
    for (const int kernel : chosen) {
      waiting_.erase(kernel);
      for (const int follower : followers_[kernel]) {
        blockers_[follower].erase(kernel);
        note_if_ready(follower);
      }
    }
    return chosen;
  }

 private:
  void note_if_ready(int kernel) {
    if (blockers_[kernel].empty() && !large_.contains({priorities_[kernel], kernel}))
      ready_small_.insert(kernel);
  }

  // Starts at the first large kernel, and follows first dependencies to a kernel that is ready.
  int most_urgent() {
    while (!chain_.empty() && !waiting_.contains(chain_.back())) chain_.pop_back();
    if (chain_.empty())
      chain_.push_back(large_.empty() ? *waiting_.begin() : large_.begin()->second);
    while (!blockers_[chain_.back()].empty()) chain_.push_back(*blockers_[chain_.back()].begin());
    return chain_.back();
  }

  std::vector<int> priorities_;
  std::vector<std::set<int>> blockers_;
  std::vector<std::vector<int>> followers_;
  std::set<int> waiting_;
  std::set<std::pair<int, int>> large_;  // pairs of priority and kernel
  std::set<int> ready_small_;
  std::vector<int> chain_;  // each waits for the next
};

}  // namespace

std::vector<Stage> schedule(std::vector<Kernel> kernels, std::vector<std::set<int>> after) {
  std::vector<Stage> stages;
  for (ListScheduler scheduler(kernels, std::move(after)); !scheduler.empty();) {
    Stage& stage = stages.emplace_back();
    for (const int kernel : scheduler.take_stage()) stage.push_back(std::move(kernels[kernel]));
  }
  return stages;
}

}  // namespace anygpu
