#include "compiler/ir/loop_schedule.h"

#include <algorithm>

namespace anygpu {

void LoopSchedule::follow(size_t kernel_count, const Runner& run, const GuardReader& holds) {
  std::ranges::fill(steps_, 0);  // the last run may have been interrupted
  follow(0, kernel_count, 0, run, holds);
}

void LoopSchedule::follow(size_t first, size_t end, size_t next_repetition, const Runner& run,
                          const GuardReader& holds) {
  for (size_t i = next_repetition; i < repetitions_.size() && repetitions_[i].first < end; ++i) {
    const Repetition& repetition = repetitions_[i];
    if (repetition.first < first) continue;  // it lies inside the one before
    run(first, repetition.first);
    int64_t& step = steps_[i];
    for (; step < repetition.steps && (repetition.guard < 0 || holds(repetition.guard)); ++step) {
      follow(repetition.first, repetition.end, i + 1, run, holds);
    }
    step = 0;
    first = repetition.end;
  }
  run(first, end);
}

int64_t LoopSchedule::distance(const Motion& motion) const {
  int64_t total = 0;
  for (const auto& [repetition, bytes] : motion) total += steps_[repetition] * bytes;
  return total;
}

int64_t LoopSchedule::visits(size_t kernel) const {
  int64_t count = 1;
  for (const auto& [first, end, steps, guard] : repetitions_) {
    if (first <= kernel && kernel < end && guard < 0) count *= steps;
  }
  return count;
}

}  // namespace anygpu
