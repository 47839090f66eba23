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
  int guard = -1;  // if any, the slot of a bool that ends it when it is false before a step
};

// A slot lies `bytes` further on in each step of a repetition.
struct Stride {
  int repetition = 0;
  int64_t bytes = 0;
};
using Motion = std::vector<Stride>;

class LoopSchedule {
 public:
  // A repetition comes before those inside it and those after it.
  explicit LoopSchedule(std::vector<Repetition> repetitions = {})
      : repetitions_(std::move(repetitions)), steps_(repetitions_.size()) {}

  // Calls run(first, end) for each straight row of kernels. It allocates nothing.
  using Runner = std::function<void(size_t first, size_t end)>;
  using GuardReader = std::function<bool(int slot)>;
  void follow(size_t kernel_count, const Runner& run, const GuardReader& holds);

  // How far a slot has moved in the row that is running, in bytes. Between runs it is 0.
  int64_t distance(const Motion& motion) const;

  // How often a kernel runs. A guarded repetition counts once.
  int64_t visits(size_t kernel) const;

 private:
  void follow(size_t first, size_t end, size_t next_repetition, const Runner& run,
              const GuardReader& holds);

  std::vector<Repetition> repetitions_;
  std::vector<int64_t> steps_;  // where each one stands
};

}  // namespace anygpu
