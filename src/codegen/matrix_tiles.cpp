#include "codegen/matrix_tiles.h"

#include <algorithm>

#include "codegen/attention_tiles.h"
#include "os/graphics_cards.h"

namespace anygpu::codegen {
namespace {

MatrixUnit::Uses uses_for(const MatrixUnit& unit, DType dtype) {
  if (!is_16_bit_float(dtype)) return {};
  return dtype == DType::float16 ? unit.float16 : unit.bfloat16;
}

// Intel's subgroups are narrow, and have half the registers of the others.
bool has_few_registers(const MatrixUnit& unit) {
  return unit.subgroup_size < kWarp;
}

// AMD's compiler loads all operands of a step ahead, and at the full depth they would spill.
int depth_for(const MatrixUnit& unit) {
  const bool is_wmma =
      unit.kind == MatrixUnit::Kind::wmma || unit.kind == MatrixUnit::Kind::wmma_gfx12;
  return is_wmma || has_few_registers(unit) ? 32 : 64;
}

// Halves the longer side of a subgroup's part until the tile has this many work-items.
Tile matrix_tile(int rows, int columns, int items, const MatrixUnit& unit) {
  int own_rows = rows;
  int own_columns = columns;
  for (int so_far = unit.subgroup_size; so_far < items; so_far *= 2) {
    (own_rows > own_columns ? own_rows : own_columns) /= 2;
  }
  return {rows,
          columns,
          depth_for(unit),
          own_rows / kItemsDownSubgroup,
          own_columns * kItemsDownSubgroup / unit.subgroup_size,
          4,
          Core::matrix};
}

}  // namespace

std::vector<Tile> matrix_tiles_for(const DeviceInfo& device, Precision precision) {
  const MatrixUnit& unit = device.matrix_unit;
  if (!uses_for(unit, storage_of(precision)).products) return {};
  const bool has_many_registers = pci_vendor_of(device) == os::kNvidia;
  const int most_sums = has_few_registers(unit) ? 32 : has_many_registers ? 128 : 64;
  std::vector<Tile> tiles;
  for (const auto& [rows, columns] :
       {std::pair{128, 128}, {128, 64}, {64, 128}, {64, 64}, {128, 32}, {32, 64}}) {
    const Tile tile = matrix_tile(rows, columns, std::max(rows * columns / most_sums, 128), unit);
    if (tile.items() <= std::min(device.max_group_size, 256) &&
        tile.local_bytes(precision) <= device.local_memory_bytes) {
      tiles.push_back(tile);
    }
  }
  return tiles;
}

std::vector<AttentionTile> matrix_attention_tiles_for(const DeviceInfo& device,
                                                      const AttentionWork& work) {
  const MatrixUnit& unit = device.matrix_unit;
  if (!uses_for(unit, work.dtype()).attention) return {};
  const int row_items = unit.subgroup_size / unit.rows;
  // A work-item holds its share of a row's scores and sums. The gradients have twice as many.
  const int share = (has_few_registers(unit) ? 16 : 32) * row_items;
  const int features = std::min({2 * share, padded_features(work.shape), 128});
  const int widest = std::min(work.pass() == AttentionPass::forward ? share : share / 2, 64);
  std::vector<AttentionTile> tiles;
  for (const auto& [rows, columns] : {std::pair{64, 64}, {64, 32}, {32, 32}, {64, 16}, {32, 16}}) {
    if (columns > std::max(widest, 16) || columns < 8 * row_items) continue;
    tiles.push_back({rows, columns, 1, row_items, features, 0, Core::matrix});
  }
  return tiles;
}

}  // namespace anygpu::codegen
