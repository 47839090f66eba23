// The tiles of products and of attention for a device's MatrixUnit.
#pragma once

#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Both are empty unless the unit serves that kind of kernel and type.
std::vector<Tile> matrix_tiles_for(const DeviceInfo& device, Precision precision);
std::vector<AttentionTile> matrix_attention_tiles_for(const DeviceInfo& device,
                                                      const AttentionWork& work);

}  // namespace anygpu::codegen
