#include "runtime/backlog.h"

#include <algorithm>

namespace anygpu {

std::shared_ptr<const Loaded> Backlog::add(Device& device, Plan plan,
                                           std::vector<Address> addresses, int64_t feed_bytes) {
  own_bytes_ += feed_bytes + temporary_bytes(plan);
  for (const Slot& slot : plan.slots) {
    largest_tensor_bytes_ = std::max(largest_tensor_bytes_, slot.bytes);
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
