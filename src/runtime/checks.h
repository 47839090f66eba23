// Checks and wording that tensors and feeds share. Both are known by their input node.
#pragma once

#include "device/device_info.h"
#include "graph/value.h"

namespace anygpu {

// "weights" (float32[10, 500]).
std::string describe_input(const Value& input);

void check_byte_count(const Value& input, size_t bytes);
void check_fits_one_buffer(const DeviceInfo& device, std::string_view what, int64_t bytes);

}  // namespace anygpu
