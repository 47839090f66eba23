#include "codegen/shared_launches.h"

#include <set>

#include "codegen/body_writer.h"

namespace anygpu::codegen {
namespace {

// Limits of a shared launch, for drivers that fail on many arguments or on long kernels.
constexpr size_t kMaxBatchBuffers = 20;
constexpr size_t kMaxBatchMotions = 24;
constexpr size_t kMaxBatchText = 60'000;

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

// Their offsets are in the table's entry, from `first_word` on.
std::string declare_tensors(const Part& part, size_t first_word, Launch& launch,
                            const Dialect& dialect) {
  std::string text;
  for (size_t i = 0; i < part.accesses.size(); ++i) {
    const Place& place = part.places[i];
    const std::string offset =
        dialect.table_word(first_word + i) + moved_by(launch, place.motion, part.accesses[i].dtype);
    text += statement(dialect.buffer_view(tensor_view(part.accesses[i], i),
                                          add_once(launch.buffers, place.buffer), offset));
  }
  return text;
}

void add_needs(const Part& part, Launch& launch, KernelFunction& function) {
  ++launch.kernel_count;
  for (const std::string& origin : part.kernel->origins) add_once(launch.origins, origin);
  function.scratch_words = std::max(function.scratch_words, part.code.scratch_words);
  function.has_wide_scratch |= part.code.has_wide_scratch;
}

}  // namespace

// The table gives each group the start of its kernel's entry,
// which holds the kernel's branch, first group, count and offsets. Equal kernels share a branch.
Launch batched_launch(Batch parts, const GpuTarget& target, const Dialect& dialect) {
  constexpr size_t kFirstOffset = 3;
  const std::string barrier = statement(dialect.barrier());
  Launch launch;
  launch.group_size = parts[0].code.group_size;
  launch.kernel_count = 0;
  launch.groups = 0;
  int64_t work = 0;
  for (const Part& part : parts) {
    launch.groups += part.code.groups;
    work += part.code.groups * part.code.work_per_group;
  }
  launch.load_per_group = target.load_of(work / std::max<int64_t>(launch.groups, 1));

  std::vector<uint32_t> entries;
  std::vector<std::string> branches;
  KernelFunction function{"several", launch.group_size};
  for (const Part& part : parts) {
    std::string text = declare_tensors(part, kFirstOffset, launch, dialect) + part.code.text;
    // PoCL miscompiles a branch with barriers unless it also ends in one.
    if (part.code.scratch_words > 0) text += barrier;
    const auto first_group = static_cast<uint32_t>(launch.table.size());
    launch.table.insert(launch.table.end(), part.code.groups,
                        static_cast<uint32_t>(launch.groups + entries.size()));
    entries.insert(entries.end(), {static_cast<uint32_t>(add_once(branches, text)), first_group,
                                   static_cast<uint32_t>(part.code.count)});
    for (size_t i = 0; i < part.accesses.size(); ++i) entries.push_back(part.offset_in_elements(i));
    add_needs(part, launch, function);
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

bool can_share_launch(std::span<const Part> parts) {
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

bool is_tiny(Batch parts) {
  // A group takes a round trip to memory, about a sixth of a launch, if its work is light.
  constexpr int64_t kMostGroups = 6;
  constexpr int64_t kLightWork = kWorkPerInstruction << 17;
  int64_t groups = 0;
  int64_t work = 0;
  for (const Part& part : parts) {
    const auto& kind = part.kernel->work;
    if (!std::holds_alternative<MapWork>(kind) && !std::holds_alternative<ReduceWork>(kind) &&
        !std::holds_alternative<ScatterWork>(kind)) {
      return false;
    }
    groups += part.code.groups;
    work += part.code.groups * part.code.work_per_group;
  }
  return groups == 1 || (groups <= kMostGroups && work <= kLightWork);
}

// The table has one entry, with each kernel's count and offsets.
Launch chained_launch(std::span<const Batch> batches, const GpuTarget& target,
                      const Dialect& dialect) {
  Launch launch;
  launch.kernel_count = 0;
  launch.table = {1};
  launch.is_chain = true;
  launch.group_size = batches[0][0].code.group_size;
  KernelFunction function{.label = "chain", .group_size = launch.group_size, .is_chain = true};
  for (const Batch& batch : batches) {
    if (launch.kernel_count > 0) function.statements += statement(dialect.global_barrier());
    for (const Part& part : batch) {
      const size_t first_word = launch.table.size() - 1;
      std::string text =
          statement(dialect.constant("int", "count", dialect.table_word(first_word)));
      text += declare_tensors(part, first_word + 1, launch, dialect) + part.code.text;
      if (part.code.scratch_words > 0) text += statement(dialect.barrier());
      function.statements += statement(dialect.unroll(1));
      function.statements += fmt::format("  for (int group = 0; group < {}; ++group) {{\n{}  }}\n",
                                         part.code.groups, indented(text));
      launch.table.push_back(static_cast<uint32_t>(part.code.count));
      for (size_t i = 0; i < part.accesses.size(); ++i) {
        launch.table.push_back(part.offset_in_elements(i));
      }
      launch.load_per_group += target.load_of(part.code.groups * part.code.work_per_group);
      add_needs(part, launch, function);
    }
  }
  function.sizes = launch.integers.size();
  std::tie(launch.name, launch.source) =
      dialect.batched_kernel(std::move(function), launch.buffers.size());
  return launch;
}

}  // namespace anygpu::codegen
