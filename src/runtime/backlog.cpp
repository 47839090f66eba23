#include "runtime/backlog.h"

#include <algorithm>

#include "graph/call.h"

namespace anygpu {

std::shared_ptr<const Loaded> Backlog::add(Device& device, Plan plan,
                                           std::vector<Address> addresses, int64_t feed_bytes) {
  own_bytes_ += feed_bytes + temporary_bytes(plan);
  for (const Slot& slot : plan.slots) {
    largest_tensor_bytes_ = std::max(largest_tensor_bytes_, slot.bytes);
  }
  for (const Stage& stage : plan.stages) {
    if (const auto* call = std::get_if<CallWork>(&stage[0].work))
      own_bytes_ += call->callee->own_bytes;
  }
  entries_.push_back({&device, std::move(plan), std::move(addresses), std::make_shared<Loaded>()});
  return entries_.back().loaded;
}

void Backlog::load() && {
  for (Entry& entry : entries_) {
    *entry.loaded = load_plan(*entry.device, entry.plan, std::move(entry.addresses));
  }
}

}  // namespace anygpu
