#include "compiler/memory.h"

#include <algorithm>
#include <numeric>

#include "support/integers.h"

namespace anygpu {
namespace {

// Kernels take offsets as 32-bit numbers.
constexpr int64_t kMaxOffset = UINT32_MAX;

struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;

  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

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

int64_t lowest_gap(std::vector<Slot> taken, int64_t bytes) {
  std::sort(taken.begin(), taken.end(),
            [](const Slot& a, const Slot& b) { return a.offset < b.offset; });
  int64_t offset = 0;
  for (const Slot& other : taken) {
    if (offset + bytes <= other.offset) break;
    offset = std::max(offset, round_up(other.offset + other.bytes, kTensorAlignment));
  }
  return offset;
}

}  // namespace

void place_temporaries(Plan& plan, size_t first_temporary, int64_t max_buffer_bytes) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  std::vector<size_t> order(plan.slots.size() - first_temporary);
  std::iota(order.begin(), order.end(), first_temporary);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return plan.slots[a].bytes > plan.slots[b].bytes; });

  for (const size_t index : order) {
    Slot& slot = plan.slots[index];
    for (int slab = 0; slot.slab < 0; ++slab) {
      std::vector<Slot> taken;
      for (const size_t other : order) {
        if (plan.slots[other].slab == slab && lifetimes[other].overlaps(lifetimes[index])) {
          taken.push_back(plan.slots[other]);
        }
      }
      const int64_t offset = lowest_gap(std::move(taken), slot.bytes);
      if (offset > 0 && (offset + slot.bytes > max_buffer_bytes || offset > kMaxOffset)) continue;
      slot.slab = slab;
      slot.offset = offset;
      if (slab == std::ssize(plan.slab_bytes)) plan.slab_bytes.push_back(0);
      plan.slab_bytes[slab] = std::max(plan.slab_bytes[slab], offset + slot.bytes);
    }
  }
}

}  // namespace anygpu
