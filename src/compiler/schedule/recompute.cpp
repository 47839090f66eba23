#include <algorithm>

#include "compiler/schedule/liveness.h"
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

class Recomputer {
 public:
  Recomputer(Plan& plan, size_t first_temporary)
      : plan_(plan), liveness_(plan, first_temporary), inserted_(plan.stages.size()) {}

  // Goes backwards, so that a source that is itself rematerialized is recomputed before its reader.
  void run() && {
    for (size_t stage = liveness_.peak; stage-- > 0;) {
      for (const Kernel& kernel : plan_.stages[stage]) {
        if (is_cheap(kernel)) consider(kernel, stage);
      }
    }
    insert_stages(plan_, std::move(inserted_));
  }

 private:
  // Whether `kernel` would give the same result just before stage `later`, and reads at most one
  // large tensor, which is live across the peak anyway.
  bool can_repeat(const Kernel& kernel, size_t stage, size_t later) const {
    const int64_t bytes = plan_.slots[kernel.outputs[0]].bytes;
    int large = 0;
    for (const auto& [slot, dtype, written] : kernel.accesses()) {
      if (written) continue;
      if (liveness_.is_overwritten(slot, stage, later)) return false;
      if (plan_.slots[slot].bytes * 16 < bytes) continue;
      if (++large > 1 ||
          (slot >= liveness_.first_temporary && *liveness_.uses[slot].rbegin() <= liveness_.peak))
        return false;
    }
    return true;
  }

  void consider(const Kernel& kernel, size_t stage) {
    const int slot = kernel.outputs[0];
    if (slot < liveness_.first_temporary || plan_.slots[slot].bytes < kWorthRecomputing) return;
    if (liveness_.writes[slot].size() > 1) return;  // a scatter or a call updates it in place
    const auto first_late = liveness_.uses[slot].lower_bound(liveness_.peak);
    if (first_late == liveness_.uses[slot].end()) return;
    const size_t later = *first_late;
    if (later == liveness_.peak || later < *std::prev(first_late) + kShortestWait) return;
    if (!can_repeat(kernel, stage, later)) return;

    const int new_slot = static_cast<int>(plan_.slots.size());
    plan_.slots.push_back({plan_.slots[slot].bytes});
    for (auto use = first_late; use != liveness_.uses[slot].end(); ++use) {
      for (Kernel& reader : plan_.stages[*use]) rename_reads(reader, slot, new_slot);
      for (Kernel& reader : inserted_[*use]) rename_reads(reader, slot, new_slot);
    }
    liveness_.uses[slot].erase(first_late, liveness_.uses[slot].end());
    for (const Access& access : kernel.accesses()) {
      if (!access.written) liveness_.uses[access.slot].insert(later);
    }
    inserted_[later].insert(inserted_[later].begin(), kernel)->outputs = {new_slot};
  }

  Plan& plan_;
  Liveness liveness_;
  std::vector<Stage> inserted_;  // by the stage that they precede
};

}  // namespace

void recompute_cheap_temporaries(Plan& plan, size_t first_temporary) {
  Recomputer(plan, first_temporary).run();
}

}  // namespace anygpu
