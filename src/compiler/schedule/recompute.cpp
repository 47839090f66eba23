#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/schedule/schedule.h"

namespace anygpu {
namespace {

// Rematerializing a smaller tensor is not worth a launch.
constexpr int64_t kWorthRecomputing = int64_t{1} << 24;

// Nor is it for a tensor that is unused for fewer stages than this.
constexpr size_t kShortestWait = 16;  // stages

constexpr size_t kMaxCheapInstructions = 24;

bool is_cheap(const Kernel& kernel) {
  const bool maps = std::holds_alternative<MapWork>(kernel.work) ||
                    std::holds_alternative<TransformWork>(kernel.work);
  return maps && kernel.outputs.size() == 1 &&
         kernel.epilogue.instructions.size() <= kMaxCheapInstructions;
}

void rename_reads(Kernel& kernel, int slot, int new_slot) {
  for (Instruction* load : kernel.loads()) {
    if (load->source == slot) load->source = new_slot;
  }
}

class Recomputer {
 public:
  Recomputer(Plan& plan, size_t first_temporary)
      : plan_(plan),
        first_temporary_(static_cast<int>(first_temporary)),
        uses_(plan.slots.size()),
        writes_(plan.slots.size()),
        inserted_(plan.stages.size()) {
    for (size_t stage = 0; stage < plan.stages.size(); ++stage) {
      for (const Kernel& kernel : plan.stages[stage]) {
        for (const Access& access : kernel.accesses()) {
          uses_[access.slot].insert(stage);
          if (access.written) writes_[access.slot].insert(stage);
        }
      }
    }
    peak_ = fullest_stage();
  }

  // Goes backwards, so that a source that is itself rematerialized is recomputed before its reader.
  void run() && {
    for (size_t stage = peak_; stage-- > 0;) {
      for (const Kernel& kernel : plan_.stages[stage]) {
        if (is_cheap(kernel)) consider(kernel, stage);
      }
    }
    std::vector<Stage> stages;
    for (size_t stage = 0; stage < plan_.stages.size(); ++stage) {
      for (Kernel& kernel : inserted_[stage]) stages.push_back({std::move(kernel)});
      stages.push_back(std::move(plan_.stages[stage]));
    }
    plan_.stages = std::move(stages);
  }

 private:
  size_t fullest_stage() const {
    std::vector<int64_t> bytes(plan_.stages.size() + 1);
    for (size_t slot = first_temporary_; slot < uses_.size(); ++slot) {
      if (uses_[slot].empty()) continue;
      bytes[*uses_[slot].begin()] += plan_.slots[slot].bytes;
      bytes[*uses_[slot].rbegin() + 1] -= plan_.slots[slot].bytes;
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return std::ranges::max_element(bytes) - bytes.begin();
  }

  // Whether `kernel` would give the same result just before stage `later`, and reads at most one
  // large tensor, which is live across the peak anyway.
  bool can_repeat(const Kernel& kernel, size_t stage, size_t later) const {
    const int64_t bytes = plan_.slots[kernel.outputs[0]].bytes;
    int large = 0;
    for (const auto& [slot, dtype, written] : kernel.accesses()) {
      if (written) continue;
      const auto overwrite = writes_[slot].lower_bound(stage);
      if (overwrite != writes_[slot].end() && *overwrite < later) return false;
      if (plan_.slots[slot].bytes * 16 < bytes) continue;
      if (++large > 1 || (slot >= first_temporary_ && *uses_[slot].rbegin() <= peak_)) return false;
    }
    return true;
  }

  void consider(const Kernel& kernel, size_t stage) {
    const int slot = kernel.outputs[0];
    if (slot < first_temporary_ || plan_.slots[slot].bytes < kWorthRecomputing) return;
    if (writes_[slot].size() > 1) return;  // a scatter or a call updates it in place
    const auto first_late = uses_[slot].lower_bound(peak_);
    if (first_late == uses_[slot].end()) return;
    const size_t later = *first_late;
    if (later == peak_ || later < *std::prev(first_late) + kShortestWait) return;
    if (!can_repeat(kernel, stage, later)) return;

    const int new_slot = static_cast<int>(plan_.slots.size());
    plan_.slots.push_back({plan_.slots[slot].bytes});
    for (auto use = first_late; use != uses_[slot].end(); ++use) {
      for (Kernel& reader : plan_.stages[*use]) rename_reads(reader, slot, new_slot);
      for (Kernel& reader : inserted_[*use]) rename_reads(reader, slot, new_slot);
    }
    uses_[slot].erase(first_late, uses_[slot].end());
    for (const Access& access : kernel.accesses()) {
      if (!access.written) uses_[access.slot].insert(later);
    }
    inserted_[later].insert(inserted_[later].begin(), kernel)->outputs = {new_slot};
  }

  Plan& plan_;
  int first_temporary_;
  std::vector<std::set<size_t>> uses_;  // the stages, by slot
  std::vector<std::set<size_t>> writes_;
  std::vector<Stage> inserted_;  // by the stage that they precede
  size_t peak_;
};

}  // namespace

void recompute_cheap_temporaries(Plan& plan, size_t first_temporary) {
  Recomputer(plan, first_temporary).run();
}

}  // namespace anygpu
