#include "compiler/schedule/liveness.h"

#include <algorithm>
#include <numeric>

namespace anygpu {

Liveness::Liveness(const Plan& plan, size_t first)
    : first_temporary(static_cast<int>(first)), uses(plan.slots.size()), writes(plan.slots.size()) {
  for (size_t stage = 0; stage < plan.stages.size(); ++stage) {
    for (const Kernel& kernel : plan.stages[stage]) {
      for (const Access& access : kernel.accesses()) {
        uses[access.slot].insert(stage);
        if (access.written) writes[access.slot].insert(stage);
      }
    }
  }
  std::vector<int64_t> bytes(plan.stages.size() + 1);
  for (size_t slot = first; slot < uses.size(); ++slot) {
    if (uses[slot].empty()) continue;
    bytes[*uses[slot].begin()] += plan.slots[slot].bytes;
    bytes[*uses[slot].rbegin() + 1] -= plan.slots[slot].bytes;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  peak = std::ranges::max_element(bytes) - bytes.begin();
  peak_bytes = bytes[peak];
}

bool Liveness::is_overwritten(int slot, size_t first, size_t end) const {
  const auto write = writes[slot].lower_bound(first);
  return write != writes[slot].end() && *write < end;
}

void rename_reads(Kernel& kernel, int slot, int new_slot) {
  for (Instruction* load : kernel.loads()) {
    if (load->source == slot) load->source = new_slot;
  }
}

void insert_stages(Plan& plan, std::vector<Stage> inserted) {
  std::vector<Stage> stages;
  for (size_t stage = 0; stage < plan.stages.size(); ++stage) {
    for (Kernel& kernel : inserted[stage]) stages.push_back({std::move(kernel)});
    stages.push_back(std::move(plan.stages[stage]));
  }
  plan.stages = std::move(stages);
}

}  // namespace anygpu
