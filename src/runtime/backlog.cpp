#include "runtime/backlog.h"

#include <algorithm>
#include <numeric>

#include "graph/call.h"

namespace anygpu {

void Backlog::add(const Plan& plan, int64_t feed_bytes, std::function<void()> load) {
  own_bytes_ += std::accumulate(plan.slab_bytes.begin(), plan.slab_bytes.end(), feed_bytes);
  for (const Slot& slot : plan.slots) {
    largest_tensor_bytes_ = std::max(largest_tensor_bytes_, slot.bytes);
  }
  for (const Stage& stage : plan.stages) {
    if (const auto* call = std::get_if<CallWork>(&stage[0].work))
      own_bytes_ += call->callee->own_bytes;
  }
  loaders_.push_back(std::move(load));
}

void Backlog::load() && {
  for (const auto& loader : loaders_) loader();
}

}  // namespace anygpu
