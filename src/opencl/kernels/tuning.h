#pragma once

#include <functional>
#include <vector>

#include "compiler/target.h"
#include "device/device_info.h"

namespace anygpu::opencl {

// How a work-group computes its part of a product.
struct Tile {
  int rows = 64;
  int columns = 64;
  int depth = 8;
  int item_rows = 4;  // results per work-item
  int item_columns = 4;
  int width = 4;          // floats per vector of sums
  bool pipelined = true;  // fetches the next slice while it multiplies

  int items() const { return rows / item_rows * (columns / item_columns); }
  int64_t local_bytes() const;
};

struct Tiling {
  Tile tile;
  int64_t splits = 1;
};

// Chooses kernel variants from a device's capabilities, never from its name.
class Tuning final : public Target {
 public:
  using Override = std::function<Tiling(const ProductShape&)>;

  // `override` replaces the cost model, for measuring and testing tiles.
  explicit Tuning(DeviceInfo device, Override override = {});

  int64_t max_buffer_bytes() const override { return device_.max_buffer_bytes; }
  int64_t splits(const ProductShape& shape) const override { return tiling(shape).splits; }
  int64_t splits(const ReduceShape& shape) const override;

  // The shipped tiles that fit this device.
  const std::vector<Tile>& tiles() const { return tiles_; }
  Tiling tiling(const ProductShape& shape) const;

  // Work-items per group, and elements per work-item, of maps and reductions.
  int group_size() const;
  int lanes(int64_t elements) const;

  // How many work-items share one output of a reduction, and the local memory that they may use.
  int team_size(const ReduceShape& shape, int lanes) const;
  int64_t scratch_bytes() const { return device_.local_memory_bytes / 2; }

  // Whether work-items share a reduction, and small kernels a launch. Both pay on GPUs alone.
  bool is_wide() const { return device_.kind != DeviceKind::cpu; }

 private:
  DeviceInfo device_;
  Override override_;
  std::vector<Tile> tiles_;
};

}  // namespace anygpu::opencl
