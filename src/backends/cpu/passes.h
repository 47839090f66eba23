// The loops over memory that make up a kernel. A reduction or product writes its results whole, and
// the epilogue is a pass of its own.
#pragma once

#include "backends/cpu/evaluator.h"
#include "backends/cpu/thread_pool.h"

namespace anygpu::cpu {

// The threads and the scratch memory that the kernels of one device share.
struct Workspace {
  struct Worker {
    Evaluator::Frame frame;
    Memory scratch;
  };

  Workspace(const Routines& chosen, int threads)
      : routines(chosen), pool(threads), workers(threads) {}

  // Grows every worker's frame now, so that a run allocates nothing.
  void reserve(const Evaluator& evaluator) {
    for (Worker& worker : workers) evaluator.reserve(worker.frame);
  }

  std::mutex mutex;  // loading a plan may move the memory that a running kernel uses
  const Routines& routines;
  ThreadPool pool;
  std::vector<Worker> workers;
  Memory work_results;
  Memory wide_left;  // a product's 16-bit operands, as float32
  Memory wide_right;
};

// For a body in kElement. No run crosses a multiple of `row`, if that is given.
std::shared_ptr<const Evaluator> element_evaluator(const Body& body, int64_t elements,
                                                   const Slots& slots, Workspace& workspace,
                                                   int64_t row = 0);

// Evaluates all elements on all threads.
using BlockConsumer = std::function<void(const Evaluator::Frame& frame, int64_t first, int count)>;
void for_each_block(const Evaluator& evaluator, int64_t elements,
                    std::span<void* const> work_results, Workspace& workspace,
                    const BlockConsumer& consume);

// Each takes the work's results: one array per result, of values as registers hold them. It looks
// up its `slots` when it runs.
using Pass = std::function<void(std::span<void* const> work_results)>;

Pass epilogue_pass(const Kernel& kernel, const Slots& slots, Workspace& workspace);
Pass reduce_pass(const ReduceWork& work, const Slots& slots, Workspace& workspace);
Pass product_pass(const ProductWork& work, int64_t elements, const Slots& slots,
                  Workspace& workspace);

Pass attention_pass(const Kernel& kernel, const Slots& slots, Workspace& workspace);
Pass scatter_pass(const ScatterWork& work, int output, const Slots& slots, Workspace& workspace);
Pass radix_histogram_pass(const RadixHistogramWork& work, int output, const Slots& slots,
                          Workspace& workspace);
Pass call_pass(const Kernel& kernel, const Slots& slots);

// Into how many tasks a product falls without being split.
int64_t product_tasks(const ProductShape& shape, const Routines& routines);

}  // namespace anygpu::cpu
