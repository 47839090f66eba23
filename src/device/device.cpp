#include "device/device.h"

#include <map>

namespace anygpu {

Placement placement_of(const Plan& plan, const std::vector<Address>& addresses) {
  Placement placement;
  std::map<const Buffer*, int> numbers;
  for (int slot = 0; slot < std::ssize(addresses); ++slot) {
    const auto& [buffer, offset] = addresses[slot];
    const auto [number, is_new] = numbers.emplace(buffer.get(), numbers.size());
    if (is_new) placement.buffers.push_back(buffer);
    placement.places.push_back({number->second, offset, motion_of(plan, slot)});
  }
  return placement;
}

}  // namespace anygpu
