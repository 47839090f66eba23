// The loops over memory that make up a kernel. A reduction writes its results whole, and its
// epilogue is a pass of its own. A product runs its epilogue tile by tile where it can.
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

// Runs a kernel's epilogue, and stores its results.
class Epilogue {
 public:
  // No run crosses a multiple of `row`, if that is given.
  Epilogue(const Kernel& kernel, const Slots& slots, Workspace& workspace, int64_t row = 0);

  // For all elements, on all threads.
  void operator()(std::span<void* const> work_results) const;

  // For whole rows of a product or pixels of a stencil, whose sums start with element `first`.
  void run_on_rows(const void* sums, int64_t first, int64_t end, Evaluator::Frame& frame) const;

 private:
  struct Output {
    int slot;
    int64_t element_bytes;
    Store store;
  };

  void store(const Evaluator::Frame& frame, int64_t first, int count) const;

  std::shared_ptr<const Evaluator> evaluator_;
  std::vector<Output> outputs_;
  int64_t elements_;
  const Slots& slots_;
  Workspace& workspace_;
};

// Whether a product has enough rows, in the order of its elements, for each task to take whole
// ones.
bool finishes_by_rows(const Kernel& kernel, const Workspace& workspace);

Pass reduce_pass(const ReduceWork& work, const Slots& slots, Workspace& workspace);
// With `has_epilogue`, which needs finishes_by_rows(), it takes no work results.
Pass product_pass(const Kernel& kernel, bool has_epilogue, const Slots& slots,
                  Workspace& workspace);

Pass attention_pass(const Kernel& kernel, const Slots& slots, Workspace& workspace);
Pass stencil_pass(const Kernel& kernel, const Slots& slots, Workspace& workspace);
Pass scatter_pass(const ScatterWork& work, int output, const Slots& slots, Workspace& workspace);
Pass radix_histogram_pass(const RadixHistogramWork& work, int output, const Slots& slots,
                          Workspace& workspace);
Pass call_pass(const Kernel& kernel, const Slots& slots);

// Into how many tasks a product falls without being split.
int64_t product_tasks(const ProductShape& shape, const Routines& routines);

}  // namespace anygpu::cpu
