#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace anygpu {

// The share of the available memory that a batch needs. The batch fits if that is at most 1. It is
// empty where the batch cannot even be planned.
using ShareOfBatch = std::function<std::optional<double>(int64_t batch)>;

// A batch below `too_large` that fits while the next does not, or 0 if a batch of 1 does not fit.
// It asks about few batches, since each answer takes a compilation.
int64_t largest_batch(int64_t too_large, const ShareOfBatch& share_of);

}  // namespace anygpu
