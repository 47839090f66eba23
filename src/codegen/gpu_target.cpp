#include "codegen/gpu_target.h"

#include <algorithm>
#include <bit>

#include "codegen/attention_tiles.h"
#include "codegen/tiles.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

constexpr int kMaxGroupSize = 256;
constexpr int kCpuGroupSize = 32;

// Work-items per compute unit that hide the latency of memory.
constexpr int64_t kBusyItems = 512;

// Neighbouring work-items whose vectors fill a line of the cache.
constexpr int64_t kCoalescedItems = 8;

// Moving a float to or from memory takes as long as this many multiply-adds.
constexpr int64_t kPerFloatMoved = 32;

// Longer serial sums lose accuracy.
constexpr int64_t kMaxSerialTerms = 2048;

// Column reductions use many registers, and need several waves of work-groups to balance the
// compute units.
int64_t reduction_items(const ReduceShape& shape, const DeviceInfo& device) {
  return device.compute_units * kBusyItems * (shape.terms_adjacent ? 1 : 4);
}

int64_t power_of_two_below(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

}  // namespace

GpuTarget::GpuTarget(DeviceInfo device, Override override)
    : device_(std::move(device)), override_(std::move(override)), tiles_(tiles_for(device_)) {}

std::optional<GpuTarget> GpuTarget::simpler() const {
  if (is_plain()) return device_.max_group_size > 1 ? std::optional(limited_to(1)) : std::nullopt;
  DeviceInfo plain = device_;
  plain.local_memory_bytes = 0;
  plain.compute_capability = 0;
  plain.has_warpgroups = false;
  plain.matrix_unit = {};
  return GpuTarget(plain);
}

GpuTarget GpuTarget::limited_to(int group_size) const {
  DeviceInfo limited = device_;
  limited.max_group_size = std::min(limited.max_group_size, group_size);
  return GpuTarget(limited);
}

Tiling GpuTarget::tiling(const ProductShape& shape) const {
  const bool is_measured = override_ && shape.precision != Precision::fp64;
  return is_measured ? override_(shape) : fastest_tiling(shape, tiles(shape.precision), device_);
}

double GpuTarget::cost(const ProductShape& shape, const Tiling& tiling) const {
  return tiling_cost(shape, tiling, device_);
}

AttentionTile GpuTarget::attention_tile(const AttentionWork& work) const {
  return attention_tile_for(work, device_);
}

// On a CPU, fusing saves only memory.
bool GpuTarget::fuses_attention(const AttentionShape& shape) const {
  constexpr int64_t kFewScores = int64_t{1} << 24;
  return Target::fuses_attention(shape) &&
         (device_.kind != DeviceKind::cpu || shape.scores() > kFewScores);
}

std::vector<Tile> GpuTarget::tiles(Precision precision) const {
  if (precision == Precision::fp64) return float64_tiles_for(device_);
  std::vector<Tile> tiles = tensor_tiles_for(device_, precision);
  return tiles.empty() ? tiles_ : tiles;
}

int64_t GpuTarget::channel_multiple(Precision precision) const {
  constexpr int64_t kCopyBytes = 16;
  const Tile tile = tiles(precision)[0];
  if (tile.has_tensor_cores()) return kCopyBytes / size_of(storage_of(precision));
  // A deep tile does enough arithmetic per load to hide the address computation of scalar loads.
  return tile.pipelined() && tile.depth < 16 ? 4 : 1;
}

int64_t GpuTarget::row_multiple(Precision precision) const {
  return is_gpu_like() ? std::max<int64_t>(channel_multiple(precision), 4) : 1;
}

int64_t GpuTarget::narrowest_group(Precision precision) const {
  return tiles(precision)[0].has_tensor_cores() ? 32 : 16;
}

// Compares costs in multiply-adds. Tensor cores are too fast for the transforms to pay.
bool GpuTarget::prefers_winograd(const ProductShape& direct, const ProductShape& products) const {
  constexpr int64_t kLaunchesPerUnit = 2'400'000;
  if (!is_gpu_like() || tiles(direct.precision)[0].has_tensor_cores()) return false;
  const auto multiply_adds = [](const ProductShape& shape) {
    return shape.batch * shape.rows * shape.columns * shape.depth;
  };
  const int64_t values = products.batch * products.rows * (products.columns + products.depth);
  const int64_t filter_values = products.batch * products.columns * products.depth;
  // The transformed tensors are larger than the images, and must not make a net run out of memory.
  const int64_t room = std::min(device_.max_buffer_bytes / 2, kMaxElements);
  if ((values + filter_values) * size_of(DType::float32) > room) return false;
  return multiply_adds(products) * 8 / 7 + 2 * (values + filter_values) * kPerFloatMoved +
             kLaunchesPerUnit * device_.compute_units <
         multiply_adds(direct);
}

// Compares costs in cycles of one compute unit.
bool GpuTarget::prefers_col2im(const ProductShape& direct, const ProductShape& product) const {
  constexpr int64_t kMostValues = int64_t{8} << 20;  // so that no net runs out of memory for them
  constexpr double kClearGain = 1.25;
  const int64_t values = product.rows * product.columns;
  if (!is_gpu_like() || values > kMostValues) return false;
  const auto least_cost = [&](const ProductShape& shape) {
    return cost(shape, fastest_tiling(shape, tiles_, device_));
  };
  const double moving = static_cast<double>(2 * values * kPerFloatMoved) /
                        (kMultiplyAddsPerCycle * device_.compute_units);
  return (least_cost(product) + moving + kLaunchCycles) * kClearGain < least_cost(direct);
}

bool GpuTarget::takes_blocks(int64_t items) const {
  return is_gpu_like() && items >= 2 * kBusyItems * device_.compute_units;
}

int GpuTarget::group_size() const {
  const int wanted = device_.kind == DeviceKind::cpu ? kCpuGroupSize : kMaxGroupSize;
  return static_cast<int>(power_of_two_below(std::min(device_.max_group_size, wanted)));
}

int GpuTarget::lanes(int64_t elements) const {
  if (is_plain()) return 1;
  if (!is_gpu_like()) return 8;
  // A small kernel needs work-items more than it needs wide loads.
  return static_cast<int>(
      std::clamp<int64_t>(elements / (device_.compute_units * int64_t{64}), 1, 4));
}

int GpuTarget::items_per_output(const ReduceShape& shape, int lanes) const {
  constexpr int64_t kFewTerms = 16;  // as the join of a split product has
  if (!is_gpu_like() || shape.terms <= kFewTerms) return 1;
  const int64_t steps = shape.terms / (shape.terms_adjacent ? lanes : 1);
  const int64_t output_vectors = ceil_div(shape.outputs, shape.terms_adjacent ? 1 : lanes);
  int64_t size =
      std::max(reduction_items(shape, device_) / output_vectors, shape.terms / kMaxSerialTerms);
  if (shape.terms_adjacent) {
    size = std::max(size, 4 * kCoalescedItems);
  } else {
    size = std::min(size, group_size() / std::min(output_vectors, kCoalescedItems));
  }
  return static_cast<int>(power_of_two_below(std::min({size, steps / 2, int64_t{group_size()}})));
}

int64_t GpuTarget::splits(const ReduceShape& shape) const {
  constexpr int kLanes = 4;
  constexpr int64_t kWorthASecondPass = 32;  // steps per work-item
  constexpr int64_t kShortestPart = 8;
  const int64_t cooperating =
      items_per_output(shape, shape.terms_adjacent || shape.outputs >= kLanes ? kLanes : 1);
  const int64_t steps = shape.terms / cooperating / (shape.terms_adjacent ? kLanes : 1);
  // This bound counts terms, not vectors, because their layout may rule out vector loads.
  int64_t splits = ceil_div(shape.terms / cooperating, kMaxSerialTerms);
  if (is_gpu_like() && steps > kWorthASecondPass) {
    const int64_t items = ceil_div(shape.outputs, shape.terms_adjacent ? 1 : kLanes) * cooperating;
    splits =
        std::max(splits, std::min(reduction_items(shape, device_) / items, steps / kShortestPart));
  }
  // Equal parts need no bounds checks, and halving tends to keep rows and images whole.
  const int64_t halved = power_of_two_below(splits * 2 - 1);
  if (splits > 1 && shape.terms % (halved * (shape.terms_adjacent ? kLanes : 1)) == 0)
    return halved;
  for (int64_t even = splits; even > 1 && even * 4 > splits * 3; --even) {
    if (shape.terms % (even * (shape.terms_adjacent ? kLanes : 1)) == 0) return even;
  }
  return std::max<int64_t>(splits, 1);
}

}  // namespace anygpu::codegen
