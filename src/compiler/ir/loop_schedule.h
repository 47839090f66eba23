// The order in which a device runs a plan's kernels, and how slots move meanwhile.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace anygpu {

// The kernels [first, end), counted through all stages, run `steps` times.
struct Repetition {
  size_t first = 0;
  size_t end = 0;
  int64_t steps = 1;
  int guard = -1;  // the slot of a while loop's condition, or -1
};

// A slot advances by `bytes` in each step of a repetition.
struct Stride {
  int repetition = 0;
  int64_t bytes = 0;
  bool operator==(const Stride&) const = default;
};
using Motion = std::vector<Stride>;

class LoopSchedule {
 public:
  // The repetitions are in pre-order: by their first kernel, and outer before inner.
  explicit LoopSchedule(std::vector<Repetition> repetitions = {})
      : repetitions_(std::move(repetitions)), steps_(repetitions_.size()) {}

  // Calls run(first, end) for each straight-line range of kernels. It allocates nothing.
  using Runner = std::function<void(size_t first, size_t end)>;
  using GuardReader = std::function<bool(int slot)>;
  void follow(size_t kernel_count, const Runner& run, const GuardReader& holds);

  // How many bytes a slot has advanced at the current steps. Between runs it is 0.
  int64_t distance(const Motion& motion) const;

  // How often a kernel runs. A guarded repetition counts once.
  int64_t visits(size_t kernel) const;

 private:
  void follow(size_t first, size_t end, size_t next_repetition, const Runner& run,
              const GuardReader& holds);

  std::vector<Repetition> repetitions_;
  std::vector<int64_t> steps_;  // the current step of each repetition
};

}  // namespace anygpu
