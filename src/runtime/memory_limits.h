#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/device_info.h"

namespace anygpu {

// The memory that all tensors together may take.
struct MemoryBudget {
  int64_t bytes;
  std::string reason;  // "the limit is 20 MiB"
};

// The device's own, unless `limit` is lower. Without one, ANYGPU_MEMORY_LIMIT gives it.
MemoryBudget budget_of(const DeviceInfo& device, std::optional<int64_t> limit = {});

// The bytes in "4096", "1.5G", "768MiB" or "2 GB". All units are powers of 1024.
int64_t parse_size(std::string_view name, const std::string& text);

void check_fits_one_buffer(const DeviceInfo& device, std::string_view what, int64_t bytes);

}  // namespace anygpu
