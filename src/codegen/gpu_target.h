#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/kernel.h"
#include "device/device_info.h"

namespace anygpu::codegen {

constexpr int kWarp = 32;
constexpr int kWarpgroup = 4 * kWarp;

enum class Core : uint8_t {
  pipelined,  // local tiles, of which the next is fetched while one is multiplied
  local_tiles,
  registers,  // no local memory and no barrier
  tensor,     // NVIDIA's tensor cores; a warp holds 8 * item_rows by 4 * item_columns results
  warpgroup,  // the same, with four warps to an instruction; each holds all columns
  matrix,     // the device's MatrixUnit; a subgroup holds 8 * item_rows rows of results
};

// For Core::matrix, a tile is described as if a subgroup's work-items stood in this many rows.
constexpr int kItemsDownSubgroup = 8;

// How a work-group computes its part of a product.
struct Tile {
  int rows = 64;
  int columns = 64;
  int depth = 8;
  int item_rows = 4;  // results per work-item
  int item_columns = 4;
  int width = 4;  // floats per vector of sums
  Core core = Core::pipelined;
  int stages = 2;  // slices in local memory, for tensor cores

  int items() const { return rows / item_rows * (columns / item_columns); }
  bool pipelined() const { return core == Core::pipelined; }
  bool has_tensor_cores() const { return core >= Core::tensor; }
  int64_t local_bytes(Precision precision) const;
};

// How a work-group computes its part of a pass of attention. It holds `rows` queries, and goes
// through the keys in blocks of `columns`. The pass for keys has those roles the other way round.
struct AttentionTile {
  int rows;
  int columns;
  int item_rows;
  int row_items;  // how many work-items share a row
  int features;   // the most that it sums at once; other groups take the others
  int depth;      // of a slice in local memory, for the pipelined core
  Core core;

  int items() const { return rows / item_rows * row_items; }
};

// "128x64x16/8x8", and what else tells it from the device's other tiles.
std::string to_string(const Tile& tile);

struct Tiling {
  Tile tile;
  int64_t splits = 1;
};

// Chooses kernel variants from a device's capabilities, never from its name.
class GpuTarget final : public Target {
 public:
  using Override = std::function<Tiling(const ProductShape&)>;

  // `override` replaces the cost model, for measuring and testing tiles.
  explicit GpuTarget(DeviceInfo device, Override override = {});

  // A target with simpler kernels, for a driver that fails on this one's: first without batched
  // launches, local memory or wide vectors, then with one work-item per group, and then nothing.
  // Long sums stay split as they were, so a plan remains valid.
  std::optional<GpuTarget> simpler() const;

  // The same, with at most this many work-items per group.
  GpuTarget limited_to(int group_size) const;

  int64_t max_buffer_bytes() const override { return device_.max_buffer_bytes; }
  int64_t splits(const ProductShape& shape) const override { return tiling(shape).splits; }
  int64_t splits(const ReduceShape& shape) const override;

  int64_t channel_multiple(Precision precision) const override;
  int64_t row_multiple(Precision precision) const override;
  int64_t narrowest_group(Precision precision) const override;
  bool prefers_winograd(const ProductShape& direct, const ProductShape& products) const override;
  bool prefers_col2im(const ProductShape& direct, const ProductShape& product) const override;
  bool reduces_vector_products() const override { return is_gpu_like(); }
  bool fuses_attention(const AttentionShape& shape) const override;
  int64_t elements_worth_recomputing() const override {
    return device_.kind == DeviceKind::cpu ? Target::elements_worth_recomputing() : 0;
  }
  bool compiles_kernels() const override { return true; }

  // Which of NVIDIA's PTX instructions kernels may use for 16-bit floats and tensor cores.
  int compute_capability() const { return device_.compute_capability; }

  const MatrixUnit& matrix_unit() const { return device_.matrix_unit; }

  // The shipped tiles that fit this device.
  std::vector<Tile> tiles(Precision precision = Precision::fp32) const;
  Tiling tiling(const ProductShape& shape) const;
  double cost(const ProductShape& shape, const Tiling& tiling) const;  // by the cost model
  AttentionTile attention_tile(const AttentionWork& work) const;

  // Work-items per group, and elements per work-item, of maps and reductions.
  int group_size() const;
  int lanes(int64_t elements) const;

  // Whether this many work-items would still fill the device after coarsening.
  bool takes_blocks(int64_t items) const;

  // How many of a body's instructions a work-item can have in flight without spilling registers.
  int64_t instructions_in_flight() const { return device_.warp_size == kWarp ? 2600 : 600; }

  // How many work-items share one output of a reduction, and the local memory that they may use.
  int items_per_output(const ReduceShape& shape, int lanes) const;
  int64_t scratch_bytes() const { return device_.local_memory_bytes / 2; }

  // Whether work-items share a reduction, and small kernels a launch. Both pay on GPUs alone.
  bool is_gpu_like() const { return device_.kind != DeviceKind::cpu && !is_plain(); }

  // Mesa's compiler leaves a loop with a long body as it is, and puts its arrays into memory.
  bool unrolls_long_loops() const { return device_.platform != "rusticl"; }

  // The multiply-adds that one enqueue may take: well under a second on a slow card.
  int64_t work_per_enqueue() const { return int64_t{device_.compute_units} << 30; }

 private:
  bool is_plain() const { return device_.local_memory_bytes == 0; }

  DeviceInfo device_;
  Override override_;
  std::vector<Tile> tiles_;
};

}  // namespace anygpu::codegen
