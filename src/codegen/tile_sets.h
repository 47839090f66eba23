// Tiles for the GPUs that nobody has measured. All of them are guesses.
#pragma once

#include <string_view>

#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Tiles with the same core and similar sizes. The cost model chooses among them.
struct TileSet {
  std::string_view name;
  std::vector<Tile> tiles;
};

// The sets that may suit the GPUs of the device's vendor, the likeliest first. Not every tile need
// fit the device. None for a CPU, or for a GPU that has measured tiles.
std::vector<TileSet> guessed_tile_sets(const DeviceInfo& device);

}  // namespace anygpu::codegen
