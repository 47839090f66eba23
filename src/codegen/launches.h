#pragma once

#include <string>
#include <vector>

#include "codegen/dialect.h"
#include "codegen/gpu_target.h"
#include "device/device.h"

namespace anygpu::codegen {

// One of a launch's integers, which is the offset of a slot that moves with each step of a loop.
struct MovingOffset {
  size_t integer;
  int64_t element_bytes;
  Motion motion;
};

// One kernel function and how to launch it. Its arguments are `buffers`, then a buffer that holds
// `table` unless that is empty, then `integers` as uint.
struct Launch {
  std::string name;    // of the kernel function; equal names mean equal sources
  std::string source;  // in the dialect
  std::vector<std::string> origins;
  int kernel_count = 1;  // how many of the plan's kernels it runs; launches keep their order
  std::vector<int> buffers;
  std::vector<uint32_t> table;
  std::vector<uint32_t> integers;
  std::vector<MovingOffset> moving_offsets;
  int64_t groups = 1;  // one-dimensional
  int group_size = 1;
  int subgroup_size = 0;  // the one that it needs, if it uses a matrix unit
  // More than this many groups go in several enqueues, each with its global offset, so that none
  // runs long enough to trigger a watchdog.
  int64_t groups_per_enqueue = INT64_MAX;
  double load_per_group = 0;  // as a share of the work that one enqueue may take
  // A call has a buffer and an offset for each parameter, and sizes of its own. Its source is left
  // empty: the back end adds that of a user's kernel.
  std::shared_ptr<const Callee> callee = nullptr;
};

class GenericKernels;

// places[i] is where the plan's slot i lives. With `generic`, a plan whose shapes change gets
// generic kernels.
std::vector<Launch> generate_launches(const Plan& plan, const std::vector<Place>& places,
                                      const GpuTarget& target, const Dialect& dialect,
                                      GenericKernels* generic = nullptr);

// The launches of kernels_for_other_sizes(), to be built beside the plan's own.
std::vector<Launch> launches_for_other_sizes(const Plan& plan, const GpuTarget& target,
                                             const Dialect& dialect, GenericKernels& generic);

}  // namespace anygpu::codegen
