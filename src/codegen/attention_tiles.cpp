#include "codegen/attention_tiles.h"

#include <algorithm>

#include "codegen/matrix_tiles.h"
#include "codegen/tiles.h"
#include "support/integers.h"
#include "support/text.h"

namespace anygpu::codegen {
namespace {

using Tiles = std::vector<AttentionTile>;

// The statistics of the queries, which the pass for keys stages.
int64_t statistics_bytes(const AttentionTile& tile, AttentionPass pass) {
  return pass == AttentionPass::keys ? size_of(DType::float32) * 6 * tile.columns : 0;
}

int64_t local_bytes(const AttentionTile& tile, const AttentionWork& work) {
  const int64_t statistics = statistics_bytes(tile, work.pass());
  if (tile.core == Core::pipelined) {
    constexpr int kSkew = 8;
    const int products = 2 * tile.depth * (tile.rows + tile.columns + 2 * kSkew);
    const int sums = tile.columns * (tile.rows + 2) + 2 * tile.depth * (tile.features + kSkew);
    return std::max(products, sums) * size_of(DType::float32) + statistics;
  }
  const int own = work.pass() == AttentionPass::forward ? 1 : 2;
  if (tile.core == Core::matrix) {
    constexpr int kPadding = 8;
    const int staged = tile.rows * (tile.columns + kPadding / 2);
    return size_of(work.dtype()) * (padded_features(work.shape) + kPadding) *
               (own * tile.rows + 2 * tile.columns) +
           size_of(DType::float32) * staged + statistics;
  }
  return size_of(work.dtype()) * padded_features(work.shape) *
             (own * tile.rows + 4 * tile.columns) +
         statistics;
}

// Each list is in the order of preference. A work-item of the pass for keys holds two sets of sums.
Tiles tensor_tiles(const AttentionWork& work, const DeviceInfo& device) {
  if (device.compute_capability == 0) return matrix_attention_tiles_for(device, work);
  const int oldest = work.dtype() == DType::float16 ? 75 : 80;
  if (!is_16_bit_float(work.dtype()) || device.compute_capability < oldest) return {};
  const bool is_short = padded_features(work.shape) == 64;
  const bool is_forward = work.pass() == AttentionPass::forward;
  const int features = is_short ? 64 : 128;
  Tiles tiles;
  const auto add = [&](int rows, int columns, int item_rows, Core core) {
    tiles.push_back({rows, columns, item_rows, 4, features, 0, core});
  };
  if (device.has_warpgroups) {
    add(64, 64, 2, Core::warpgroup);
    add(64, 32, 2, Core::warpgroup);
  }
  if (is_short || is_forward) add(64, 64, 2, Core::tensor);
  add(64, 32, 2, Core::tensor);
  add(32, 32, 2, Core::tensor);
  add(32, 16, 2, Core::tensor);
  return tiles;
}

Tiles pipelined_tiles(const AttentionWork& work, const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return {};
  const bool is_short = std::max(work.shape.features, work.shape.value_features) <= 64;
  const int features = is_short ? 64 : 128;
  Tiles tiles;
  // Devices that report warps of 32 have large register files.
  if (device.warp_size == kWarp) {
    if (is_short && work.pass() != AttentionPass::queries) {
      tiles.push_back({64, 64, 4, 8, features, 16, Core::pipelined});
    }
    tiles.push_back({64, 64, 8, 16, features, 16, Core::pipelined});
  }
  // The usual tile would spill registers on Intel, where the lengths leave edges to check.
  if (lowercase(device.vendor).starts_with("intel") && work.pass() == AttentionPass::queries) {
    tiles.push_back({32, 64, 4, 16, 64, 8, Core::pipelined});
  }
  tiles.push_back({64, 64, 4, 16, 64, 8, Core::pipelined});
  tiles.push_back({32, 32, 4, 8, 32, 8, Core::pipelined});
  return tiles;
}

}  // namespace

int padded_features(const AttentionShape& shape) {
  const int64_t features = std::max(shape.features, shape.value_features);
  return static_cast<int>(round_up(features, features > 64 ? 128 : 64));
}

AttentionTile attention_tile_for(const AttentionWork& work, const DeviceInfo& device) {
  for (const AttentionTile& tile :
       concatenated(tensor_tiles(work, device), pipelined_tiles(work, device))) {
    const int64_t room =
        tile.core == Core::pipelined ? device.local_memory_bytes : tensor_local_bytes(device);
    if (tile.items() <= device.max_group_size && local_bytes(tile, work) <= room) return tile;
  }
  const int items = device.kind == DeviceKind::cpu ? 1 : std::min(device.max_group_size, 32);
  return {items, 4, 1, 1, device.kind == DeviceKind::cpu ? 128 : 16, 4, Core::registers};
}

}  // namespace anygpu::codegen
