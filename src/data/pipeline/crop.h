#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "data/pipeline/record_source.h"

namespace anygpu::data {

// Crops a square from each record, so the records may differ in size. With a seed the crop is
// random, and otherwise it is central.
std::unique_ptr<RecordSource> cropped(std::unique_ptr<RecordSource> records, int64_t side,
                                      std::optional<uint64_t> seed);

}  // namespace anygpu::data
