#pragma once

#include "codegen/gpu_target.h"

namespace anygpu::codegen {

AttentionTile attention_tile_for(const AttentionWork& work, const DeviceInfo& device);

// The tensor cores hold whole rows in local memory, padded to this many features.
int padded_features(const AttentionShape& shape);

}  // namespace anygpu::codegen
