#include "codegen/tile_sets.h"

#include <algorithm>

#include "support/text.h"

namespace anygpu::codegen {
namespace {

// All tiles have a small depth. Deeper ones would spill registers on AMD's GCN and on Intel, and
// lower the occupancy.
TileSet medium() {
  return {"medium local-memory tiles",
          {{128, 64, 8, 8, 4},
           {64, 128, 8, 4, 8},
           {64, 64, 8, 4, 4},
           {128, 32, 8, 4, 4},
           {32, 128, 8, 4, 4},
           {64, 32, 8, 4, 4},
           {32, 32, 8, 4, 4},
           {128, 16, 8, 4, 4},
           {64, 16, 8, 4, 4},
           {16, 64, 8, 4, 4}}};
}

// 64 sums for each work-item need a large register file.
TileSet large() {
  TileSet set{"large local-memory tiles", medium().tiles};
  set.tiles[0] = {128, 64, 8, 8, 8};
  set.tiles.insert(set.tiles.begin(), {128, 128, 8, 8, 8});
  return set;
}

// Work-groups have at most 128 work-items, so barriers are cheap.
TileSet small() {
  return {"small local-memory tiles",
          {{64, 32, 8, 4, 4},
           {32, 64, 8, 4, 4},
           {32, 32, 8, 4, 4},
           {64, 16, 8, 2, 4},
           {32, 16, 8, 2, 4}}};
}

// For GPUs whose local memory is no faster than their cache.
TileSet large_in_registers() {
  return {"large register tiles",
          {{64, 64, 4, 8, 4, 4, Core::registers},
           {64, 32, 4, 8, 4, 4, Core::registers},
           {32, 32, 4, 4, 4, 4, Core::registers},
           {64, 16, 4, 4, 4, 4, Core::registers}}};
}

TileSet small_in_registers() {
  return {"small register tiles",
          {{32, 32, 4, 4, 4, 4, Core::registers},
           {64, 16, 4, 4, 4, 4, Core::registers},
           {16, 16, 4, 4, 4, 4, Core::registers}}};
}

struct VendorTiles {
  std::vector<std::string_view> vendors;  // how their names begin
  std::vector<TileSet> sets;
};

// The second set has the other core, so that calibration tries both cores even on a slow GPU.
std::vector<VendorTiles> vendor_tiles() {
  return {{{"amd", "advanced micro"}, {medium(), large_in_registers(), large(), small()}},
          {{"intel"}, {medium(), large_in_registers(), small(), small_in_registers()}},
          {{"apple"}, {small(), large_in_registers(), medium(), large()}},
          {{"arm", "qualcomm", "imagination", "vivante", "broadcom", "samsung"},
           {small_in_registers(), small(), large_in_registers(), medium()}}};
}

}  // namespace

std::vector<TileSet> guessed_tile_sets(const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return {};
  const std::string vendor = lowercase(device.vendor);
  const auto is_vendor = [&](std::string_view start) { return vendor.starts_with(start); };
  for (VendorTiles& entry : vendor_tiles()) {
    if (std::ranges::any_of(entry.vendors, is_vendor)) return std::move(entry.sets);
  }
  if (device.warp_size == 32) return {};  // NVIDIA
  return {medium(), large_in_registers(), small(), small_in_registers()};
}

}  // namespace anygpu::codegen
