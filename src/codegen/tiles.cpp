#include "codegen/tiles.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "codegen/matrix_tiles.h"
#include "codegen/tile_sets.h"
#include "graph/types.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// Measured on an H100, for devices that report warps of 32: those have large register files.
std::vector<Tile> deep_tiles() {
  return {{128, 64, 16, 8, 8}, {64, 128, 16, 8, 8}, {64, 64, 16, 8, 4}, {128, 32, 16, 8, 4},
          {32, 128, 16, 4, 8}, {96, 32, 16, 6, 4},  {64, 32, 16, 4, 4}, {32, 64, 16, 4, 4},
          {32, 32, 16, 4, 4},  {128, 16, 16, 4, 4}, {32, 16, 16, 2, 4}, {128, 128, 8, 16, 8}};
}

struct TensorTile {
  int rows, columns, depth_bytes, warp_rows, warp_columns, stages;
};

constexpr auto kTensorTiles = std::to_array<TensorTile>({
    {128, 128, 64, 64, 64, 4},
    {128, 64, 64, 64, 32, 4},
    {64, 128, 64, 32, 64, 4},
    {64, 64, 128, 32, 32, 3},
    {128, 32, 64, 32, 32, 3},
    {32, 64, 128, 32, 32, 3},
});

struct WarpgroupTile {
  int rows, columns, item_rows, stages;
};

constexpr auto kWarpgroupTiles = std::to_array<WarpgroupTile>({
    {128, 128, 4, 3},
    {128, 256, 2, 4},
    {128, 64, 2, 3},
    {64, 128, 2, 3},
    {64, 64, 2, 3},
});

// The last one fits any device.
std::vector<Tile> register_tiles() {
  return {{64, 64, 4, 8, 4, 4, Core::registers},
          {32, 32, 4, 4, 4, 4, Core::registers},
          {16, 16, 4, 4, 4, 4, Core::registers},
          {4, 4, 4, 4, 4, 4, Core::registers}};
}

// For drivers that run on a CPU: a block of vectors, like the micro-kernel of a BLAS. A group is
// one work-item, because PoCL 5 miscompiles these loops in larger groups.
std::vector<Tile> serial_tiles(int width) {
  const int rows = width >= 16 ? 12 : 6;
  return {{rows, 2 * width, 64, rows, 2 * width, width, Core::local_tiles},
          {rows, width, 64, rows, width, width, Core::local_tiles}};
}

std::vector<Tile> staged_tiles(const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return serial_tiles(std::clamp(device.vector_width, 4, 16));
  const std::vector<TileSet> guesses = guessed_tile_sets(device);
  return guesses.empty() ? deep_tiles() : guesses[0].tiles;
}

double real(int64_t value) {
  return static_cast<double>(value);
}

int64_t tile_count(const ProductShape& shape, const Tile& tile) {
  return shape.batch * ceil_div(shape.rows, tile.rows) * ceil_div(shape.columns, tile.columns);
}

// In cycles of one core.
double cpu_cost(const ProductShape& shape, const Tiling& tiling, const DeviceInfo& device) {
  const Tile& tile = tiling.tile;
  const double per_depth = tile.rows * tile.columns / (2.0 * tile.width) + tile.rows + tile.columns;
  const int64_t depth = round_up(ceil_div(shape.depth, tiling.splits), tile.depth);
  const int64_t rounds = ceil_div(tile_count(shape, tile) * tiling.splits, device.compute_units);
  return real(rounds) * (real(depth) * per_depth + tile.rows * tile.columns);
}

// What a compute unit spends on a tile, in cycles. The constants are fitted to sweeps on an H100.
struct TileCost {
  double slice;
  double latency;  // of a slice, where other groups do not hide it
  double results;
  double partial_sum;
};

// How many groups a compute unit's registers hold, where those are few enough to matter; else 0.
int64_t resident_groups(const Tile& tile) {
  constexpr int kRegisters = 65536;
  const int sums = tile.item_rows * tile.item_columns;
  return tile.pipelined() && sums >= 64 ? kRegisters / (tile.items() * (sums * 5 / 4 + 64)) : 0;
}

TileCost tile_cost(const Tile& tile, Precision precision) {
  const double area = tile.rows * tile.columns;
  const double sides = tile.rows + tile.columns;
  if (!tile.has_tensor_cores()) {
    // Loading one value into a tile costs 16 multiply-adds.
    const double slice = tile.depth * (area + 16 * sides) / kMultiplyAddsPerCycle;
    // Two resident groups are too few to hide the latency of barriers and of the epilogue.
    if (resident_groups(tile) == 2) return {slice + 80, 500, area / 2, 1.0 / 6};
    return {slice, 500, 0, 1.0 / 6};
  }
  const double depth_bytes = real(tile.depth * size_of(storage_of(precision)));
  // Without asynchronous copies, the loads set the pace.
  if (tile.core == Core::matrix) return {depth_bytes * sides / 30, 1000, area / 7, 1.0 / 3};
  if (tile.core == Core::warpgroup) {
    // The multiplications or the copies set the pace. With three stages, a group alone waits for
    // both.
    const double slice = std::max(area / 27, sides * 2.5);
    return {slice, tile.stages < 4 ? slice * 1.65 : 0, area / 5, 1.0 / 3};
  }
  // The more results a work-item holds, the fewer groups there are to overlap their writing.
  return {depth_bytes * (area / 2200 + sides / 90), 300,
          area * std::max(tile.item_rows * tile.item_columns, 64) / 768, 1.0 / 3};
}

// The last wave of groups does not spread evenly: a unit that falls idle first takes two of them.
int64_t groups_on_busiest_unit(int64_t groups, const Tile& tile, const DeviceInfo& device) {
  const int64_t share = ceil_div(groups, device.compute_units);
  const int64_t resident = resident_groups(tile);
  return resident > 1 && share > resident && share % resident == 1 ? share + 1 : share;
}

// In cycles of one compute unit.
double gpu_cost(const ProductShape& shape, const Tiling& tiling, const DeviceInfo& device) {
  const Tile& tile = tiling.tile;
  const TileCost cost = tile_cost(tile, shape.precision);
  const double groups =
      real(groups_on_busiest_unit(tile_count(shape, tile) * tiling.splits, tile, device));
  const double slices = real(ceil_div(ceil_div(shape.depth, tile.depth), tiling.splits));
  const double slice = tile.core == Core::warpgroup ? std::max(groups * cost.slice, cost.latency)
                                                    : std::hypot(groups * cost.slice, cost.latency);
  // Over a very long sum, groups that read the same rows drift apart and miss the cache. Two groups
  // are too few to hide that.
  const bool misses = resident_groups(tile) == 2 && slices * tile.depth > 16384;
  const double product = slices * slice * (misses ? 1.3 : 1) + groups * cost.results;
  if (tiling.splits == 1) return product;
  const double partial_sums = real(tiling.splits * shape.batch * shape.rows * shape.columns);
  return product + kLaunchCycles + partial_sums / device.compute_units * cost.partial_sum;
}

}  // namespace

std::string to_string(const Tile& tile) {
  const std::string sizes = fmt::format("{}x{}x{}/{}x{}", tile.rows, tile.columns, tile.depth,
                                        tile.item_rows, tile.item_columns);
  if (tile.core == Core::tensor) return fmt::format("{}/tensor{}", sizes, tile.stages);
  if (tile.core == Core::warpgroup) return fmt::format("{}/warpgroup{}", sizes, tile.stages);
  if (tile.core == Core::matrix) return sizes + "/matrix";
  return tile.core == Core::registers ? sizes + "/registers" : sizes;
}

int64_t Tile::local_bytes(Precision precision) const {
  constexpr int kSkew = 4;
  constexpr int kChunk = 8;
  if (core == Core::matrix) {
    return (depth + kChunk) * (rows + columns) * size_of(storage_of(precision));
  }
  if (has_tensor_cores()) return stages * depth * (rows + columns) * size_of(storage_of(precision));
  if (core == Core::registers) return 0;
  return int64_t{pipelined() ? 2 : 1} * depth * (rows + columns + 2 * kSkew) *
         size_of(DType::float32);
}

std::vector<Tile> tiles_that_fit(std::vector<Tile> tiles, const DeviceInfo& device) {
  std::erase_if(tiles, [&](const Tile& tile) {
    return tile.items() > device.max_group_size ||
           tile.local_bytes(Precision::fp32) > device.local_memory_bytes;
  });
  return tiles;
}

std::vector<Tile> tiles_for(const DeviceInfo& device) {
  const std::vector<Tile> staged = tiles_that_fit(staged_tiles(device), device);
  return staged.empty() ? tiles_that_fit(register_tiles(), device) : staged;
}

// Most cards are so slow at float64 that their caches keep up without local tiles.
std::vector<Tile> float64_tiles_for(const DeviceInfo& device) {
  std::vector<Tile> tiles = tiles_that_fit(register_tiles(), device);
  std::erase_if(tiles, [](const Tile& tile) { return tile.item_rows > 4; });
  return tiles;
}

std::vector<Tile> tensor_tiles_for(const DeviceInfo& device, Precision precision) {
  if (device.compute_capability == 0) return matrix_tiles_for(device, precision);
  const int oldest = precision == Precision::fp16 ? 75 : 80;
  if (precision == Precision::fp32 || device.compute_capability < oldest) return {};
  const int64_t local_bytes = tensor_local_bytes(device);
  const int element_bytes = static_cast<int>(size_of(storage_of(precision)));
  std::vector<Tile> tiles;
  for (const auto& [rows, columns, depth_bytes, warp_rows, warp_columns, stages] : kTensorTiles) {
    const Tile tile{
        rows,         columns, depth_bytes / element_bytes, warp_rows / 8, warp_columns / 4, 4,
        Core::tensor, stages};
    if (tile.items() <= device.max_group_size && tile.local_bytes(precision) <= local_bytes) {
      tiles.push_back(tile);
    }
  }
  if (!device.has_warpgroups || element_bytes != 2) return tiles;
  for (const auto& [rows, columns, item_rows, stages] : kWarpgroupTiles) {
    const Tile tile{rows, columns, 64, item_rows, columns / 4, 4, Core::warpgroup, stages};
    if (tile.items() <= device.max_group_size) tiles.push_back(tile);
  }
  return tiles;
}

int64_t tensor_local_bytes(const DeviceInfo& device) {
  return device.local_memory_bytes * (device.compute_capability == 90 ? 2 : 1);
}

double tiling_cost(const ProductShape& shape, const Tiling& tiling, const DeviceInfo& device) {
  return (device.kind == DeviceKind::cpu ? cpu_cost : gpu_cost)(shape, tiling, device);
}

std::vector<int64_t> candidate_splits(const ProductShape& shape, const Tile& tile,
                                      const DeviceInfo& device) {
  const int64_t slices = ceil_div(shape.depth, tile.depth);
  // Mesa's software driver silently ends a work-item's loops after 65,535 trips in all.
  constexpr int64_t kMaxTrips = 60'000;
  const int64_t loads = ceil_div((tile.rows + tile.columns) * tile.depth, tile.items());
  const int64_t trips = device.kind == DeviceKind::cpu ? 3 * tile.depth + loads : 1;
  std::vector<int64_t> candidates = {ceil_div(slices, kMaxTrips / trips)};
  for (const int groups_per_unit : {1, 2, 3, 4, 6, 8}) {
    const int64_t wanted =
        int64_t{device.compute_units} * groups_per_unit / tile_count(shape, tile);
    const int64_t splits = ceil_div(slices, ceil_div(slices, std::max<int64_t>(wanted, 1)));
    if (splits > candidates.back()) candidates.push_back(splits);
  }
  return candidates;
}

Tiling fastest_tiling(const ProductShape& shape, const std::vector<Tile>& tiles,
                      const DeviceInfo& device) {
  Tiling best;
  double least = std::numeric_limits<double>::infinity();
  // A warpgroup's wide tiles would spend a small product's time on copies that fill them.
  const bool is_large =
      shape.columns >= 48 && shape.batch * shape.rows * shape.columns * shape.depth >= 1 << 28;
  for (const Tile& tile : tiles) {
    if (tile.core == Core::warpgroup && !is_large && std::isfinite(least)) continue;
    for (const int64_t splits : candidate_splits(shape, tile, device)) {
      if (const double cost = tiling_cost(shape, {tile, splits}, device); cost < least) {
        least = cost;
        best = {tile, splits};
      }
    }
  }
  return best;
}

}  // namespace anygpu::codegen
