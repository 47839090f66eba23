// Tiles for the GPUs that nobody has measured. All of them are guesses.
#pragma once

#include <string_view>

#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Tiles of one core and one kind of size, between which the cost model chooses.
struct TileSet {
  std::string_view name;
  std::vector<Tile> tiles;
};

// The sets that may suit the GPUs of the device's vendor, the likeliest first. Not every tile need
// fit the device. None for a CPU, or for a GPU that has measured tiles.
std::vector<TileSet> guessed_tile_sets(const DeviceInfo& device);

}  // namespace anygpu::codegen
