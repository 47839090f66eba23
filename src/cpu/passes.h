// The loops over memory that make up a kernel. A reduction or product writes its results whole, and
// the epilogue is a pass of its own.
#pragma once

#include "cpu/evaluator.h"
#include "cpu/thread_pool.h"

namespace anygpu::cpu {

// What the kernels of one device share.
struct Workshop {
  struct Bench {
    Evaluator::Frame frame;
    Memory scratch;
  };

  Workshop(const Routines& chosen, int threads)
      : routines(chosen), pool(threads), benches(threads) {}

  // Makes room on every worker's bench, so that a run allocates nothing.
  void reserve(const Evaluator& evaluator) {
    for (Bench& bench : benches) evaluator.reserve(bench.frame);
  }

  const Routines& routines;
  ThreadPool pool;
  std::vector<Bench> benches;
  Memory work_results;
  Memory wide_left;  // a product's 16-bit operands, as float32
  Memory wide_right;
};

// Each takes the work's results: one array of 32-bit values per result.
using Pass = std::function<void(std::span<void* const> work_results)>;

Pass epilogue_pass(const Kernel& kernel, const Slots& slots, Workshop& workshop);
Pass reduce_pass(const ReduceWork& work, const Slots& slots, Workshop& workshop);
Pass product_pass(const ProductWork& work, int64_t elements, const Slots& slots,
                  Workshop& workshop);

// Into how many tasks a product falls without being split.
int64_t product_tasks(const ProductShape& shape, const Routines& routines);

}  // namespace anygpu::cpu
