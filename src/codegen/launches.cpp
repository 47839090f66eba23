#include "codegen/launches.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "codegen/body_writer.h"
#include "codegen/deduplication.h"
#include "codegen/generic_kernels.h"
#include "codegen/shared_launches.h"
#include "graph/call.h"
#include "os/machine.h"
#include "support/parallel.h"

namespace anygpu::codegen {
namespace {

// Fewer would not pay for starting the thread.
constexpr size_t kKernelsPerThread = 4;
constexpr size_t kLaunchesPerThread = 16;

size_t threads_for(size_t jobs, size_t per_thread) {
  return std::min<size_t>(os::usable_processors(), jobs / per_thread);
}

// One for each of the plan's kernels, in their order.
std::vector<Part> parts_of(const Plan& plan, const std::vector<Place>& places,
                           const GpuTarget& target, const Dialect& dialect,
                           GenericKernels* generic) {
  const bool is_generic = generic != nullptr && plan.shape_change;
  std::vector<Part> parts;
  std::vector<Kernel> hoisted_kernels;
  for (const Kernel* kernel : plan.kernels()) {
    auto [hoisted, skipped_bytes] = hoist_offsets(*kernel, is_generic);
    hoisted_kernels.push_back(std::move(hoisted));
    Part& part = parts.emplace_back(Part{kernel, {}, kernel->accesses(), {}});
    for (const Access& access : part.accesses) {
      part.places.emplace_back(places[access.slot]).offset += skipped_bytes[access.slot];
    }
  }
  const std::vector<size_t> firsts = first_equals(hoisted_kernels);
  parallel_for(parts.size(), threads_for(parts.size(), kKernelsPerThread), [&](size_t i) {
    if (firsts[i] != i) return;
    const Kernel& kernel = hoisted_kernels[i];
    parts[i].code = is_generic ? generic->generate(kernel, target, dialect, *plan.shape_change)
                               : generate_kernel(kernel, target, dialect);
  });
  for (size_t i = 0; i < parts.size(); ++i) {
    if (firsts[i] != i) parts[i].code = parts[firsts[i]].code;
  }
  return parts;
}

void add_argument(Launch& launch, const Part& part, size_t access) {
  if (const Motion& motion = part.places[access].motion; !motion.empty()) {
    launch.moving_offsets.push_back(
        {launch.integers.size(), size_of(part.accesses[access].dtype), motion});
  }
  launch.buffers.push_back(part.places[access].buffer);
  launch.integers.push_back(part.offset_in_elements(access));
}

Launch call_launch(const Part& part, const CallWork& work) {
  Launch launch;
  launch.origins = part.kernel->origins;
  launch.callee = work.callee;
  launch.name = work.callee->name;
  for (const int slot : part.kernel->parameter_slots()) {
    add_argument(launch, part,
                 std::ranges::find(part.accesses, slot, &Access::slot) - part.accesses.begin());
  }
  return launch;
}

Launch single_launch(const Part& part, const GpuTarget& target, const Dialect& dialect) {
  if (const auto* call = std::get_if<CallWork>(&part.kernel->work)) return call_launch(part, *call);
  const KernelCode& code = part.code;
  Launch launch;
  launch.origins = part.kernel->origins;
  launch.groups = code.groups;
  launch.group_size = code.group_size;
  launch.subgroup_size = code.matrices.unit.subgroup_size;
  launch.load_per_group = target.load_of(code.work_per_group);
  const bool is_split = code.work_per_group > target.work_per_enqueue() / launch.groups;
  if (is_split) {
    launch.groups_per_enqueue =
        std::max<int64_t>(target.work_per_enqueue() / code.work_per_group, 1);
  }
  std::vector<View> tensors;
  for (size_t i = 0; i < part.accesses.size(); ++i) {
    tensors.push_back(tensor_view(part.accesses[i], i));
    add_argument(launch, part, i);
  }
  launch.integers.push_back(static_cast<uint32_t>(code.count));
  launch.integers.insert(launch.integers.end(), code.sizes.begin(), code.sizes.end());
  std::tie(launch.name, launch.source) = dialect.single_kernel(
      {part.kernel->name, code.group_size, code.scratch_words, code.has_wide_scratch, code.text,
       code.sizes.size(), code.matrices},
      tensors, dialect.group_index(code.group_size, is_split || code.is_generic));
  return launch;
}

std::vector<Batch> batches_of(const Plan& plan, std::span<const Part> rest,
                              const GpuTarget& target) {
  std::vector<Batch> batches;
  for (const Stage& stage : plan.stages) {
    for (size_t left = stage.size(); left > 0;) {
      size_t count = 1;
      while (count < left && target.is_gpu_like() && can_share_launch(rest.first(count + 1)))
        ++count;
      batches.push_back(rest.first(count));
      rest = rest.subspan(count);
      left -= count;
    }
  }
  return batches;
}

// The batches of each launch. A chain of them neither enters nor leaves a loop.
std::vector<std::span<const Batch>> chains_of(const Plan& plan, std::span<const Batch> rest,
                                              const GpuTarget& target) {
  // A longer chain would be slow to compile, and seldom the same as another.
  constexpr size_t kLongestChain = 12;
  std::set<const Part*> loop_ends;
  for (const Repetition& loop : plan.repetitions) {
    loop_ends.insert({rest[0].data() + loop.first, rest[0].data() + loop.end});
  }
  const auto joins = [&](const Batch& next) {
    return target.is_gpu_like() && is_tiny(rest[0]) && is_tiny(next) &&
           !loop_ends.contains(next.data()) &&
           can_share_launch({rest[0].data(), next.data() + next.size()});
  };
  std::vector<std::span<const Batch>> chains;
  for (; !rest.empty(); rest = rest.subspan(chains.back().size())) {
    size_t count = 1;
    while (count < std::min(rest.size(), kLongestChain) && joins(rest[count])) ++count;
    chains.push_back(rest.first(count));
  }
  return chains;
}

Launch launch_of(std::span<const Batch> chain, const GpuTarget& target, const Dialect& dialect) {
  if (chain.size() > 1) return chained_launch(chain, target, dialect);
  return chain[0].size() > 1 ? batched_launch(chain[0], target, dialect)
                             : single_launch(chain[0][0], target, dialect);
}

}  // namespace

std::vector<Launch> generate_launches(const Plan& plan, const std::vector<Place>& places,
                                      const GpuTarget& target, const Dialect& dialect,
                                      GenericKernels* generic) {
  const std::vector<Part> parts = parts_of(plan, places, target, dialect, generic);
  const std::vector<Batch> batches = batches_of(plan, parts, target);
  const std::vector<std::span<const Batch>> chains = chains_of(plan, batches, target);
  std::vector<Launch> launches(chains.size());
  parallel_for(chains.size(), threads_for(chains.size(), kLaunchesPerThread),
               [&](size_t i) { launches[i] = launch_of(chains[i], target, dialect); });
  return launches;
}

std::vector<Launch> launches_for_other_sizes(const Plan& plan, const GpuTarget& target,
                                             const Dialect& dialect, GenericKernels& generic) {
  const Plan others{.slots = {},
                    .slab_bytes = {},
                    .stages = {kernels_for_other_sizes(plan, target)},
                    .shape_change = plan.shape_change};
  int slots = 0;
  for (const Kernel& kernel : others.stages[0]) {
    for (const Access& access : kernel.accesses()) slots = std::max(slots, access.slot + 1);
  }
  return generate_launches(others, std::vector<Place>(slots), target, dialect, &generic);
}

}  // namespace anygpu::codegen
