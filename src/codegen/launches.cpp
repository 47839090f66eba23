#include "codegen/launches.h"

#include <algorithm>
#include <set>
#include <span>

#include "codegen/body_writer.h"
#include "codegen/equal_kernels.h"
#include "codegen/functions.h"
#include "codegen/generators.h"
#include "codegen/rebase.h"
#include "codegen/user_source.h"
#include "graph/philox.h"
#include "os/machine.h"
#include "support/parallel.h"
#include "support/sha1.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

// Limits of a shared launch, for drivers that fail on many arguments or on long kernels.
constexpr size_t kMaxSharedBuffers = 20;
constexpr size_t kMaxSharedText = 60'000;

constexpr const char* kBarrier = "  barrier(CLK_LOCAL_MEM_FENCE);\n";

// A kernel with its code and its memory.
struct Part {
  const Kernel* kernel;
  KernelCode code;
  std::vector<Access> accesses;
  std::vector<Place> places;  // one per access

  uint32_t offset_in_elements(size_t access) const {
    return static_cast<uint32_t>(places[access].offset / size_of(accesses[access].dtype));
  }

  std::string pointer_type(size_t access) const {
    return fmt::format("global {}{}*", accesses[access].written ? "" : "const ",
                       storage_type(accesses[access].dtype));
  }
};

// One for each of the plan's kernels, in their order.
std::vector<Part> parts_of(const Plan& plan, const std::vector<Place>& places,
                           const GpuTarget& tuning) {
  std::vector<Part> parts;
  std::vector<Kernel> moved_kernels;
  for (const Stage& stage : plan.stages) {
    for (const Kernel& kernel : stage) {
      auto [moved, skipped_bytes] = rebased(kernel);
      moved_kernels.push_back(std::move(moved));
      Part& part = parts.emplace_back(Part{&kernel, {}, kernel.accesses(), {}});
      for (const Access& access : part.accesses) {
        part.places.emplace_back(places[access.slot]).offset += skipped_bytes[access.slot];
      }
    }
  }
  const std::vector<size_t> firsts = first_equals(moved_kernels);
  in_parallel(parts.size(), os::usable_processors(), [&](size_t i) {
    if (firsts[i] == i) parts[i].code = generate_kernel(moved_kernels[i], tuning);
  });
  for (size_t i = 0; i < parts.size(); ++i) parts[i].code = parts[firsts[i]].code;
  return parts;
}

template <typename Item>
size_t add_once(std::vector<Item>& items, const Item& item) {
  const size_t place = std::find(items.begin(), items.end(), item) - items.begin();
  if (place == items.size()) items.push_back(item);
  return place;
}

std::string indented(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    if (result.empty() || result.back() == '\n') result += "  ";
    result += letter;
  }
  return result;
}

// Names the launch after its text, and wraps that in a kernel function.
void complete(Launch& launch, const std::string& label, const std::vector<std::string>& parameters,
              const KernelCode& needs, const std::string& statements) {
  std::string rest = fmt::format("(\n    {}) {{\n", join(parameters, ",\n    "));
  if (needs.scratch_floats > 0) {
    rest += fmt::format("  local float scratch[{}]{};\n", needs.scratch_floats,
                        needs.has_wide_scratch ? " __attribute__((aligned(8)))" : "");
  }
  rest += "  const int item = get_local_id(0);\n" + statements + "}\n";
  const std::string size = fmt::format("reqd_work_group_size({}, 1, 1)", launch.group_size);
  launch.name = fmt::format("{}_{}", label, sha1(size + rest).substr(0, 12));
  launch.source = fmt::format("{}kernel __attribute__(({}))\nvoid {}{}", definitions_for(rest),
                              size, launch.name, rest);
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
  if (!work.callee->on_host && !work.callee->on_regions) {
    std::tie(launch.name, launch.source) = launchable_source(*work.callee);
  }
  return launch;
}

Launch own_launch(const Part& part, const GpuTarget& tuning) {
  if (const auto* call = std::get_if<CallWork>(&part.kernel->work)) return call_launch(part, *call);
  Launch launch;
  launch.origins = part.kernel->origins;
  launch.groups = part.code.groups;
  launch.group_size = part.code.group_size;
  std::vector<std::string> parameters;
  std::vector<std::string> offsets;
  std::string group = "get_group_id(0)";
  if (part.code.work_per_group > tuning.work_per_enqueue() / launch.groups) {
    launch.groups_per_enqueue =
        std::max<int64_t>(tuning.work_per_enqueue() / part.code.work_per_group, 1);
    group += fmt::format(" + get_global_offset(0) / {}", launch.group_size);
  }
  std::string statements = fmt::format("  const int group = {};\n", group);
  for (size_t i = 0; i < part.accesses.size(); ++i) {
    parameters.push_back(fmt::format("{} restrict {}", part.pointer_type(i), tensor_name(i)));
    offsets.push_back(fmt::format("uint {}_offset", tensor_name(i)));
    statements += fmt::format("  {0} += {0}_offset;\n", tensor_name(i));
    add_argument(launch, part, i);
  }
  parameters.push_back(join(offsets, ", "));
  parameters.emplace_back("int count");
  launch.integers.push_back(static_cast<uint32_t>(part.code.count));
  complete(launch, part.kernel->name, parameters, part.code, statements + part.code.text);
  return launch;
}

// Runs several kernels side by side. The table gives each group the start of its kernel's entry,
// which holds the kernel's branch, first group, count and offsets. Equal kernels share a branch.
Launch shared_launch(std::span<const Part> parts) {
  constexpr size_t kFirstOffset = 3;
  Launch launch;
  launch.group_size = parts[0].code.group_size;
  launch.kernel_count = static_cast<int>(parts.size());
  launch.groups = 0;
  for (const Part& part : parts) launch.groups += part.code.groups;

  std::vector<uint32_t> entries;
  std::vector<std::string> branches;
  KernelCode needs;
  for (const Part& part : parts) {
    std::string text;
    for (size_t i = 0; i < part.accesses.size(); ++i) {
      text += fmt::format("  {0} {1} = ({0})buffer{2} + entry[{3}];\n", part.pointer_type(i),
                          tensor_name(i), add_once(launch.buffers, part.places[i].buffer),
                          kFirstOffset + i);
    }
    text += part.code.text;
    // PoCL miscompiles a branch with barriers unless it also ends in one.
    if (part.code.scratch_floats > 0) text += kBarrier;
    const auto first_group = static_cast<uint32_t>(launch.table.size());
    launch.table.insert(launch.table.end(), part.code.groups,
                        static_cast<uint32_t>(launch.groups + entries.size()));
    entries.insert(entries.end(), {static_cast<uint32_t>(add_once(branches, text)), first_group,
                                   static_cast<uint32_t>(part.code.count)});
    for (size_t i = 0; i < part.accesses.size(); ++i) entries.push_back(part.offset_in_elements(i));
    for (const std::string& origin : part.kernel->origins) add_once(launch.origins, origin);
    needs.scratch_floats = std::max(needs.scratch_floats, part.code.scratch_floats);
    needs.has_wide_scratch |= part.code.has_wide_scratch;
  }
  launch.table.insert(launch.table.end(), entries.begin(), entries.end());

  std::vector<std::string> parameters;
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    parameters.push_back(fmt::format("global uchar* buffer{}", i));
  }
  parameters.emplace_back("global const uint* restrict table");
  for (size_t i = 0; i < branches.size(); ++i) {
    // It also mixes up two such branches, unless a barrier stands between them.
    const bool has_barriers = branches[i].ends_with(kBarrier);
    branches[i] = fmt::format("  if (branch == {}) {{\n{}  }}\n{}", i, indented(branches[i]),
                              has_barriers ? kBarrier : "");
  }
  complete(launch, "several", parameters, needs,
           "  global const uint* entry = table + table[get_group_id(0)];\n"
           "  const int branch = entry[0];\n"
           "  const int group = get_group_id(0) - entry[1];\n"
           "  const int count = entry[2];\n" +
               join(branches, ""));
  return launch;
}

bool can_share(std::span<const Part> parts) {
  std::set<int> buffers;
  std::set<std::string_view> texts;
  size_t text_size = 0;
  for (const Part& part : parts) {
    if (std::holds_alternative<ProductWork>(part.kernel->work)) return false;
    for (const Place& place : part.places) {
      if (!place.motion.empty()) return false;  // a table's offsets are fixed
      buffers.insert(place.buffer);
    }
    if (texts.insert(part.code.text).second) text_size += part.code.text.size();
  }
  return buffers.size() <= kMaxSharedBuffers && text_size <= kMaxSharedText;
}

}  // namespace

std::string prelude() {
  return fmt::format(
      R"(uint philox(uint first, uint second, uint key);
uint philox(uint first, uint second, uint key) {{
  for (int pass = 0; pass < {0}; ++pass) {{
    const uint low = first * {1:#x}u;
    first = mul_hi(first, {1:#x}u) ^ key ^ second;
    second = low;
    key += {2:#x}u;
  }}
  return first;
}}

)",
      kPhiloxRounds, kPhiloxMultiplier, kPhiloxKeyStep);
}

std::vector<Launch> generate_launches(const Plan& plan, const std::vector<Place>& places,
                                      const GpuTarget& tuning) {
  const std::vector<Part> parts = parts_of(plan, places, tuning);
  std::vector<std::span<const Part>> shares;
  std::span<const Part> rest = parts;
  for (const Stage& stage : plan.stages) {
    for (size_t left = stage.size(); left > 0;) {
      size_t count = 1;
      while (count < left && tuning.is_wide() && can_share(rest.first(count + 1))) ++count;
      shares.push_back(rest.first(count));
      rest = rest.subspan(count);
      left -= count;
    }
  }
  std::vector<Launch> launches(shares.size());
  in_parallel(shares.size(), os::usable_processors(), [&](size_t i) {
    launches[i] =
        shares[i].size() == 1 ? own_launch(shares[i][0], tuning) : shared_launch(shares[i]);
  });
  return launches;
}

}  // namespace anygpu::opencl
