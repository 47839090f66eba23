#include "codegen/launches.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "codegen/body_writer.h"
#include "codegen/deduplication.h"
#include "codegen/generic_kernels.h"
#include "graph/call.h"
#include "os/machine.h"
#include "support/parallel.h"

namespace anygpu::codegen {
namespace {

// Limits of a batched launch, for drivers that fail on many arguments or on long kernels.
constexpr size_t kMaxBatchBuffers = 20;
constexpr size_t kMaxBatchMotions = 24;
constexpr size_t kMaxBatchText = 60'000;

// Fewer would not pay for starting the thread.
constexpr size_t kKernelsPerThread = 4;
constexpr size_t kLaunchesPerThread = 16;

size_t threads_for(size_t jobs, size_t per_thread) {
  return std::min<size_t>(os::usable_processors(), jobs / per_thread);
}

// A kernel with its code and its memory.
struct Part {
  const Kernel* kernel;
  KernelCode code;
  std::vector<Access> accesses;
  std::vector<Place> places;  // one per access

  uint32_t offset_in_elements(size_t access) const {
    return static_cast<uint32_t>(places[access].offset / size_of(accesses[access].dtype));
  }
};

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

std::string statement(const std::string& text) {
  return "  " + text + "\n";
}

std::string indented(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    if (result.empty() || result.back() == '\n') result += "  ";
    result += letter;
  }
  return result;
}

void add_argument(Launch& launch, const Part& part, size_t access) {
  if (const Motion& motion = part.places[access].motion; !motion.empty()) {
    launch.moving_offsets.push_back(
        {launch.integers.size(), size_of(part.accesses[access].dtype), motion});
  }
  launch.buffers.push_back(part.places[access].buffer);
  launch.integers.push_back(part.offset_in_elements(access));
}

double load_of(int64_t work, const GpuTarget& target) {
  return static_cast<double>(work) / static_cast<double>(target.work_per_enqueue());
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
  launch.load_per_group = load_of(code.work_per_group, target);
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

// A table's offsets are fixed, so an argument says how far a loop has moved a tensor. Returns the
// term to add to its offset. Tensors that move alike share the argument.
std::string moved_by(Launch& launch, const Motion& motion, DType dtype) {
  if (motion.empty()) return "";
  std::vector<MovingOffset>& moving = launch.moving_offsets;
  auto found = std::ranges::find_if(moving, [&](const MovingOffset& each) {
    return each.motion == motion && each.element_bytes == size_of(dtype);
  });
  if (found == moving.end()) {
    found = moving.insert(found, {launch.integers.size(), size_of(dtype), motion});
    launch.integers.push_back(0);
  }
  return fmt::format(" + size{}", found->integer);
}

// Runs several kernels side by side. The table gives each group the start of its kernel's entry,
// which holds the kernel's branch, first group, count and offsets. Equal kernels share a branch.
Launch batched_launch(std::span<const Part> parts, const GpuTarget& target,
                      const Dialect& dialect) {
  constexpr size_t kFirstOffset = 3;
  const std::string barrier = statement(dialect.barrier());
  Launch launch;
  launch.group_size = parts[0].code.group_size;
  launch.kernel_count = static_cast<int>(parts.size());
  launch.groups = 0;
  int64_t work = 0;
  for (const Part& part : parts) {
    launch.groups += part.code.groups;
    work += part.code.groups * part.code.work_per_group;
  }
  launch.load_per_group = load_of(work / std::max<int64_t>(launch.groups, 1), target);

  std::vector<uint32_t> entries;
  std::vector<std::string> branches;
  KernelFunction function{"several", launch.group_size};
  for (const Part& part : parts) {
    std::string text;
    for (size_t i = 0; i < part.accesses.size(); ++i) {
      const Place& place = part.places[i];
      const std::string offset = dialect.table_word(kFirstOffset + i) +
                                 moved_by(launch, place.motion, part.accesses[i].dtype);
      text += statement(dialect.buffer_view(tensor_view(part.accesses[i], i),
                                            add_once(launch.buffers, place.buffer), offset));
    }
    text += part.code.text;
    // PoCL miscompiles a branch with barriers unless it also ends in one.
    if (part.code.scratch_words > 0) text += barrier;
    const auto first_group = static_cast<uint32_t>(launch.table.size());
    launch.table.insert(launch.table.end(), part.code.groups,
                        static_cast<uint32_t>(launch.groups + entries.size()));
    entries.insert(entries.end(), {static_cast<uint32_t>(add_once(branches, text)), first_group,
                                   static_cast<uint32_t>(part.code.count)});
    for (size_t i = 0; i < part.accesses.size(); ++i) entries.push_back(part.offset_in_elements(i));
    for (const std::string& origin : part.kernel->origins) add_once(launch.origins, origin);
    function.scratch_words = std::max(function.scratch_words, part.code.scratch_words);
    function.has_wide_scratch |= part.code.has_wide_scratch;
  }
  launch.table.insert(launch.table.end(), entries.begin(), entries.end());
  function.sizes = launch.integers.size();

  const std::string group = dialect.group_index(launch.group_size, false);
  function.statements =
      statement(dialect.constant("int", "branch", dialect.table_word(0))) +
      statement(dialect.constant("int", "group", group + " - " + dialect.table_word(1))) +
      statement(dialect.constant("int", "count", dialect.table_word(2)));
  for (size_t i = 0; i < branches.size(); ++i) {
    // PoCL also mixes up two branches with barriers, unless a barrier stands between them.
    function.statements +=
        fmt::format("  if (branch == {}) {{\n{}  }}\n{}", i, indented(branches[i]),
                    branches[i].ends_with(barrier) ? barrier : "");
  }
  std::tie(launch.name, launch.source) =
      dialect.batched_kernel(std::move(function), launch.buffers.size());
  return launch;
}

bool can_batch(std::span<const Part> parts) {
  std::set<int> buffers;
  std::set<std::string_view> texts;
  std::vector<std::pair<Motion, int64_t>> motions;
  size_t text_size = 0;
  for (const Part& part : parts) {
    // Which kernels are small, and so share a stage, would change with the shapes.
    if (part.code.is_generic || std::holds_alternative<ProductWork>(part.kernel->work))
      return false;
    for (size_t i = 0; i < part.places.size(); ++i) {
      buffers.insert(part.places[i].buffer);
      add_once(motions, {part.places[i].motion, size_of(part.accesses[i].dtype)});
    }
    if (texts.insert(part.code.text).second) text_size += part.code.text.size();
  }
  return buffers.size() <= kMaxBatchBuffers && motions.size() <= kMaxBatchMotions &&
         text_size <= kMaxBatchText;
}

}  // namespace

std::vector<Launch> generate_launches(const Plan& plan, const std::vector<Place>& places,
                                      const GpuTarget& target, const Dialect& dialect,
                                      GenericKernels* generic) {
  const std::vector<Part> parts = parts_of(plan, places, target, dialect, generic);
  std::vector<std::span<const Part>> batches;
  std::span<const Part> rest = parts;
  for (const Stage& stage : plan.stages) {
    for (size_t left = stage.size(); left > 0;) {
      size_t count = 1;
      while (count < left && target.is_gpu_like() && can_batch(rest.first(count + 1))) ++count;
      batches.push_back(rest.first(count));
      rest = rest.subspan(count);
      left -= count;
    }
  }
  std::vector<Launch> launches(batches.size());
  parallel_for(batches.size(), threads_for(batches.size(), kLaunchesPerThread), [&](size_t i) {
    launches[i] = batches[i].size() == 1 ? single_launch(batches[i][0], target, dialect)
                                         : batched_launch(batches[i], target, dialect);
  });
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
