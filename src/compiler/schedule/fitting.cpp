// Greedy rematerialization. Each round finds the fullest stage, and frees temporaries that only
// wait through it. Each is computed again before its next use, from tensors that are live anyway.
#include <algorithm>
#include <utility>

#include "compiler/schedule/liveness.h"
#include "compiler/schedule/schedule.h"
#include "support/interruption.h"

namespace anygpu {
namespace {

constexpr int kMostRounds = 200;

// This many kernels are run again for one tensor. The tensors that a longer chain would pass
// through stay as checkpoints.
constexpr size_t kLongestChain = 16;

// A tensor that is this much smaller than the one it helps to free is simply kept.
constexpr int64_t kMuchSmaller = 16;

// In multiply-adds, or what takes as long.
double work_of(const Kernel& kernel) {
  constexpr double kPerElement = 50;
  double per_element = kPerElement;
  if (const auto* product = std::get_if<ProductWork>(&kernel.work)) {
    per_element += static_cast<double>(product->shape.depth) / static_cast<double>(product->splits);
  } else if (const auto* attention = std::get_if<AttentionWork>(&kernel.work)) {
    per_element += 2 * static_cast<double>(attention->shape.keys);
  } else if (const auto* reduce = std::get_if<ReduceWork>(&kernel.work)) {
    per_element *= static_cast<double>(reduce->shape.terms);
  }
  return per_element * static_cast<double>(kernel.elements);
}

// The kernels that make a tensor again, just before stage `later`.
struct Chain {
  size_t later;
  int64_t freed;
  std::vector<const Kernel*> kernels = {};
  std::set<int> sources = {};
  std::set<int> outputs = {};
  double work = 0;
};

class Round {
 public:
  Round(Plan& plan, size_t first_temporary)
      : plan_(plan), liveness_(plan, first_temporary), inserted_(plan.stages.size()) {}

  // Returns whether it has changed the plan.
  bool free_bytes_above(int64_t limit) && {
    int64_t excess = liveness_.peak_bytes - limit;
    if (excess <= 0) return false;
    std::vector<Chain> chains = find_chains();
    std::ranges::stable_sort(chains, {},
                             [](const Chain& x) { return x.work / static_cast<double>(x.freed); });
    for (const Chain& chain : chains) {
      if (excess > 0 && is_untouched(chain)) {
        insert(chain);
        excess -= chain.freed;
      }
    }
    insert_stages(plan_, std::move(inserted_));
    return !renamed_.empty();
  }

 private:
  std::vector<Chain> find_chains() const {
    std::vector<Chain> chains;
    for (int slot = liveness_.first_temporary; slot < std::ssize(liveness_.uses); ++slot) {
      const std::set<size_t>& uses = liveness_.uses[slot];
      const auto next = uses.lower_bound(liveness_.peak);
      if (next == uses.begin() || next == uses.end() || *next == liveness_.peak) continue;
      Chain chain{*next, plan_.slots[slot].bytes};
      if (add_maker(chain, slot, 0)) chains.push_back(std::move(chain));
    }
    return chains;
  }

  // Null unless one kernel, which can run again, makes the slot and only temporaries.
  const Kernel* maker_of(int slot) const {
    const auto is_plain = [&](int each) {
      return each >= liveness_.first_temporary && liveness_.writes[each].size() == 1;
    };
    if (!is_plain(slot)) return nullptr;
    for (const Kernel& kernel : plan_.stages[*liveness_.writes[slot].begin()]) {
      const bool has_effects = std::holds_alternative<CallWork>(kernel.work) ||
                               std::holds_alternative<LoopWork>(kernel.work);
      if (std::ranges::count(kernel.outputs, slot) == 0) continue;
      return !has_effects && std::ranges::all_of(kernel.outputs, is_plain) ? &kernel : nullptr;
    }
    return nullptr;
  }

  bool add_maker(Chain& chain, int slot, size_t depth) const {
    const Kernel* kernel = maker_of(slot);
    if (kernel == nullptr || chain.kernels.size() + depth >= kLongestChain) return false;
    const size_t stage = *liveness_.writes[slot].begin();
    for (const auto& [source, dtype, written] : kernel->accesses()) {
      if (written || chain.outputs.contains(source)) continue;
      const bool is_kept = source < liveness_.first_temporary ||
                           *liveness_.uses[source].rbegin() >= liveness_.peak ||
                           plan_.slots[source].bytes * kMuchSmaller < chain.freed;
      if (is_kept ? liveness_.is_overwritten(source, stage, chain.later)
                  : !add_maker(chain, source, depth + 1)) {
        return false;
      }
      if (is_kept) chain.sources.insert(source);
    }
    chain.kernels.push_back(kernel);
    chain.outputs.insert(kernel->outputs.begin(), kernel->outputs.end());
    chain.work += work_of(*kernel);
    return true;
  }

  // A chain was found for the plan as it was before the round.
  bool is_untouched(const Chain& chain) const {
    const auto is_renamed = [&](int slot) { return renamed_.contains(slot); };
    const auto is_in_use = [&](int slot) { return is_renamed(slot) || pinned_.contains(slot); };
    return std::ranges::none_of(chain.sources, is_renamed) &&
           std::ranges::none_of(chain.outputs, is_in_use);
  }

  void insert(const Chain& chain) {
    Stage& copies = inserted_[chain.later];
    const size_t first = copies.size();
    for (const Kernel* kernel : chain.kernels) copies.push_back(*kernel);
    for (size_t i = first; i < copies.size(); ++i) {
      for (int& output : copies[i].outputs) {
        const int old = std::exchange(output, static_cast<int>(plan_.slots.size()));
        plan_.slots.push_back({plan_.slots[old].bytes});
        for (size_t reader = i + 1; reader < copies.size(); ++reader)
          rename_reads(copies[reader], old, output);
        for (const size_t use : liveness_.uses[old]) {
          if (use < chain.later) continue;
          for (Kernel& reader : plan_.stages[use]) rename_reads(reader, old, output);
        }
      }
    }
    pinned_.insert(chain.sources.begin(), chain.sources.end());
    renamed_.insert(chain.outputs.begin(), chain.outputs.end());
  }

  Plan& plan_;
  Liveness liveness_;
  std::vector<Stage> inserted_;  // by the stage that they precede
  std::set<int> pinned_;
  std::set<int> renamed_;
};

// A kernel whose results are now all made again is left with nothing to do.
void remove_unread_kernels(Plan& plan, size_t first_temporary) {
  std::set<int> read;
  for (size_t stage = plan.stages.size(); stage-- > 0;) {
    const auto is_needed = [&](int slot) {
      return std::cmp_less(slot, first_temporary) || read.contains(slot);
    };
    std::erase_if(plan.stages[stage], [&](const Kernel& kernel) {
      return !std::holds_alternative<CallWork>(kernel.work) &&
             !std::holds_alternative<LoopWork>(kernel.work) &&
             std::ranges::none_of(kernel.outputs, is_needed);
    });
    for (const Kernel& kernel : plan.stages[stage]) {
      for (const Access& access : kernel.accesses()) read.insert(access.slot);
    }
  }
  std::erase_if(plan.stages, [](const Stage& stage) { return stage.empty(); });
  for (size_t slot = first_temporary; slot < plan.slots.size(); ++slot) {
    if (!read.contains(static_cast<int>(slot))) plan.slots[slot].bytes = 0;
  }
}

}  // namespace

void recompute_to_fit(Plan& plan, size_t first_temporary, int64_t limit) {
  for (int round = 0; round < kMostRounds; ++round) {
    allow_interruption();
    if (!Round(plan, first_temporary).free_bytes_above(limit)) return;
    remove_unread_kernels(plan, first_temporary);
  }
}

}  // namespace anygpu
