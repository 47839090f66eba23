// The shipped tiles, and the cost model that chooses between them.
#pragma once

#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Of one compute unit, in the cost model.
constexpr double kMultiplyAddsPerCycle = 128;
constexpr double kLaunchCycles = 9000;

std::vector<Tile> tiles_for(const DeviceInfo& device);
std::vector<Tile> float64_tiles_for(const DeviceInfo& device);
std::vector<Tile> tiles_that_fit(std::vector<Tile> tiles, const DeviceInfo& device);

// None where the device has no tensor cores for this precision.
std::vector<Tile> tensor_tiles_for(const DeviceInfo& device, Precision precision);

// The numbers of partial sums that are worth considering.
std::vector<int64_t> candidate_splits(const ProductShape& shape, const Tile& tile,
                                      const DeviceInfo& device);

// What NVIDIA's driver allows a work-group, which is more than it reports.
int64_t tensor_local_bytes(const DeviceInfo& device);

// In cycles of one compute unit.
double tiling_cost(const ProductShape& shape, const Tiling& tiling, const DeviceInfo& device);

Tiling fastest_tiling(const ProductShape& shape, const std::vector<Tile>& tiles,
                      const DeviceInfo& device);

}  // namespace anygpu::codegen
