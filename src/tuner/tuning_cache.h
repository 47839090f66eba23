#pragma once

#include "codegen/tile_sets.h"
#include "device/disk_cache.h"

namespace anygpu::tuner {

using codegen::Tile;
using codegen::TileSet;
using codegen::Tiling;

// What has been measured on one device under one driver, and is kept in the cache. An entry that is
// damaged, or names something that this release would not offer, counts as missing.
class TuningCache {
 public:
  explicit TuningCache(DeviceInfo device);

  bool can_keep() const { return cache_.can_store(); }

  // Those of the device's guessed sets that fit it. The one in use comes first.
  const std::vector<TileSet>& tile_sets() const { return sets_; }
  bool has_chosen_tile_set() const { return has_chosen_set_; }
  void keep_tile_set(std::string_view name);

  // The sets of tiles that a product may use. A product without a winner uses the first set.
  std::vector<std::vector<Tile>> tiles_for(const ProductShape& shape) const;

  std::optional<Tiling> winner(const ProductShape& shape) const;
  void keep_winner(const ProductShape& shape, const Tiling& tiling) const;

  // For a product without a winner.
  Tiling default_tiling(const ProductShape& shape) const;

 private:
  bool takes_shipped_tiles(const ProductShape& shape) const;
  void use_tile_set(std::string_view name);

  DeviceInfo device_;
  codegen::GpuTarget shipped_;
  DiskCache cache_;
  std::vector<TileSet> sets_;
  bool has_chosen_set_ = false;
};

// "128x64x16/8x8", or "128x64x16/8x8 in 4 parts".
std::string describe(const Tiling& tiling);

// "3136 x 64 x 576 fp32": rows, columns and depth, after the batch if there is one.
std::string describe(const ProductShape& shape);

}  // namespace anygpu::tuner
