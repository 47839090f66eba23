// Checks and wording that tensors and feeds share. Both are known by their input node.
#pragma once

#include "device/device_info.h"
#include "graph/value.h"

namespace anygpu {

// "weights" (float32[10, 500]).
std::string describe_input(const Value& input);

void check_byte_count(const Value& input, size_t bytes);
void check_fits_one_buffer(const DeviceInfo& device, std::string_view what, int64_t bytes);

// "Radeon has 3 GiB, of which 2.81 GiB are for tensors".
std::string describe_budget(const DeviceInfo& device);

}  // namespace anygpu
