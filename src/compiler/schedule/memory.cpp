#include <algorithm>
#include <numeric>

#include "compiler/schedule/occupancy.h"
#include "compiler/schedule/schedule.h"
#include "support/integers.h"

namespace anygpu {
namespace {

// Kernels take offsets as 32-bit numbers.
constexpr int64_t kMaxOffset = UINT32_MAX;

std::vector<Lifetime> lifetimes_of(const Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.slots.size());
  for (size_t stage = 0; stage < plan.stages.size(); ++stage) {
    for (const Kernel& kernel : plan.stages[stage]) {
      for (const Access& access : kernel.accesses()) {
        lifetimes[access.slot] = {std::min(lifetimes[access.slot].first, stage), stage};
      }
    }
  }
  return lifetimes;
}

}  // namespace

void place_temporaries(Plan& plan, size_t first_temporary, int64_t max_buffer_bytes) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  std::vector<size_t> order(plan.slots.size() - first_temporary);
  std::iota(order.begin(), order.end(), first_temporary);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return plan.slots[i].bytes; });

  std::vector<Occupancy> slabs;
  for (const size_t index : order) {
    Slot& slot = plan.slots[index];
    if (slot.bytes == 0 && !slabs.empty()) slot.slab = 0;  // rematerialization has left it unused
    for (int slab = 0; slot.slab < 0; ++slab) {
      if (slab == std::ssize(slabs)) slabs.emplace_back(plan.stages.size());
      const int64_t offset = slabs[slab].lowest_gap(lifetimes[index], slot.bytes);
      if (offset > 0 && (offset + slot.bytes > max_buffer_bytes || offset > kMaxOffset)) continue;
      slabs[slab].take(lifetimes[index], offset, round_up(offset + slot.bytes, kTensorAlignment));
      slot.slab = slab;
      slot.offset = offset;
      if (slab == std::ssize(plan.slab_bytes)) plan.slab_bytes.push_back(0);
      plan.slab_bytes[slab] = std::max(plan.slab_bytes[slab], offset + slot.bytes);
    }
  }
}

}  // namespace anygpu
