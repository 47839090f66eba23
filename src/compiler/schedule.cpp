#include "compiler/schedule.h"

#include <algorithm>

namespace anygpu {
namespace {

// Beyond this many values, the cost of a launch no longer matters.
constexpr int64_t kSmallKernelValues = int64_t{1} << 22;

bool is_small(const Kernel& kernel) {
  const auto* reduce = std::get_if<ReduceWork>(&kernel.work);
  const int64_t values = kernel.elements * (reduce != nullptr ? reduce->shape.terms : 1);
  return (reduce != nullptr || std::holds_alternative<MapWork>(kernel.work)) &&
         values <= kSmallKernelValues;
}

}  // namespace

std::vector<Stage> schedule(std::vector<Kernel> kernels, const std::vector<std::set<int>>& after) {
  std::set<int> waiting;
  std::set<int> large;
  for (int i = 0; i < std::ssize(kernels); ++i) {
    waiting.insert(i);
    if (!is_small(kernels[i])) large.insert(i);
  }
  const auto first_blocker = [&](int kernel) {
    return std::find_if(after[kernel].begin(), after[kernel].end(),
                        [&](int before) { return waiting.contains(before); });
  };
  const auto is_ready = [&](int kernel) { return first_blocker(kernel) == after[kernel].end(); };

  std::vector<Stage> stages;
  while (!waiting.empty()) {
    int next = large.empty() ? *waiting.begin() : *large.begin();
    while (!is_ready(next)) next = *first_blocker(next);
    std::vector<int> chosen;
    if (large.erase(next) > 0) {
      chosen = {next};
    } else {
      std::copy_if(waiting.begin(), waiting.end(), std::back_inserter(chosen),
                   [&](int kernel) { return !large.contains(kernel) && is_ready(kernel); });
    }
    Stage& stage = stages.emplace_back();
    for (const int kernel : chosen) {
      waiting.erase(kernel);
      stage.push_back(std::move(kernels[kernel]));
    }
  }
  return stages;
}

}  // namespace anygpu
