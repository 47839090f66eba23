#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "data/record.h"

namespace anygpu::data {

// Squares cut from the records, which may differ in size: from anywhere if there is a seed, and
// else from the centre.
std::unique_ptr<RecordSource> cropped(std::unique_ptr<RecordSource> records, int64_t side,
                                      std::optional<uint64_t> seed);

}  // namespace anygpu::data
