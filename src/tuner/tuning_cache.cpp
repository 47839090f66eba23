#include "tuner/tuning_cache.h"

#include <algorithm>

#include <fmt/core.h>

#include "codegen/tiles.h"

namespace anygpu::tuner {
namespace {

constexpr std::string_view kTileSetKey = "tile set";

// A partition of a card has the card's name, but fewer compute units.
std::string scope_of(const DeviceInfo& device) {
  return fmt::format("{}\n{}", device_and_driver(device), device.compute_units);
}

}  // namespace

TuningCache::TuningCache(DeviceInfo device)
    : device_(std::move(device)),
      shipped_(device_),
      cache_(cache_folder("tuning"), scope_of(device_)) {
  for (const auto& [name, tiles] : codegen::guessed_tile_sets(device_)) {
    sets_.push_back({name, codegen::tiles_that_fit(tiles, device_)});
  }
  std::erase_if(sets_, [](const TileSet& set) { return set.tiles.empty(); });
  if (const auto name = cache_.find(kTileSetKey)) use_tile_set(*name);
}

void TuningCache::use_tile_set(std::string_view name) {
  const auto set = std::ranges::find(sets_, name, &TileSet::name);
  has_chosen_set_ = set != sets_.end();
  if (has_chosen_set_) std::rotate(sets_.begin(), set, set + 1);
}

void TuningCache::keep_tile_set(std::string_view name) {
  cache_.store(kTileSetKey, name);
  // Later runs use only what reached the disk.
  if (const auto kept = cache_.find(kTileSetKey)) use_tile_set(*kept);
}

std::vector<std::vector<Tile>> TuningCache::tiles_for(const ProductShape& shape) const {
  std::vector<std::vector<Tile>> tiles;
  if (takes_shipped_tiles(shape)) tiles.push_back(shipped_.tiles(shape.precision));
  for (const TileSet& set : sets_) tiles.push_back(set.tiles);
  return tiles;
}

std::optional<Tiling> TuningCache::winner(const ProductShape& shape) const {
  const std::optional<std::string> name = cache_.find(describe(shape));
  if (!name) return std::nullopt;
  for (const std::vector<Tile>& tiles : tiles_for(shape)) {
    for (const Tile& tile : tiles) {
      for (const int64_t splits : codegen::candidate_splits(shape, tile, device_)) {
        if (describe(Tiling{tile, splits}) == *name) return Tiling{tile, splits};
      }
    }
  }
  return std::nullopt;
}

void TuningCache::keep_winner(const ProductShape& shape, const Tiling& tiling) const {
  cache_.store(describe(shape), describe(tiling));
}

Tiling TuningCache::default_tiling(const ProductShape& shape) const {
  return takes_shipped_tiles(shape) ? shipped_.tiling(shape)
                                    : codegen::fastest_tiling(shape, sets_[0].tiles, device_);
}

// The sets have no tiles for a matrix unit.
bool TuningCache::takes_shipped_tiles(const ProductShape& shape) const {
  return !has_chosen_set_ || shipped_.tiles(shape.precision)[0].has_tensor_cores();
}

std::string describe(const Tiling& tiling) {
  const std::string tile = codegen::to_string(tiling.tile);
  return tiling.splits == 1 ? tile : fmt::format("{} in {} parts", tile, tiling.splits);
}

std::string describe(const ProductShape& shape) {
  const std::string batch = shape.batch == 1 ? "" : fmt::format("{} x ", shape.batch);
  return fmt::format("{}{} x {} x {} {}", batch, shape.rows, shape.columns, shape.depth,
                     name_of(shape.precision));
}

}  // namespace anygpu::tuner
