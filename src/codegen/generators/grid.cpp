#include "codegen/generators/grid.h"

#include <numeric>

#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// A tap is one element of a filter's window. A list of taps is one uint, with a hexadecimal digit
// for each.
constexpr int kBitsPerTap = 4;
constexpr int64_t kMaxListedTaps = 8;
constexpr int64_t kMaxPhases = 16;

// More than any pipeline runs ahead.
constexpr int64_t kManySlices = 16;

// The parts of a split sum end where those of any other tile for these operands would. So all those
// tiles give the same bits.
int64_t slices_per_part(const ProductWork& work, const Tile& tile) {
  if (work.splits == 1) return ceil_div(work.shape.depth, tile.depth);
  const int64_t unit = std::lcm(tile.depth, tile.has_tensor_cores() ? 64 : 16);
  return round_up(ceil_div(work.shape.depth, work.splits), unit) / tile.depth;
}

// A wide product takes several rows of tiles at a time, so that its right operand stays in the
// cache.
int64_t rows_at_a_time(int64_t tile_rows, int64_t tile_columns) {
  constexpr int64_t kWide = 32;
  int64_t rows = tile_columns > kWide ? 16 : 1;
  while (tile_rows % rows != 0) --rows;
  return rows;
}

}  // namespace

ProductGrid::ProductGrid(const Kernel& kernel, const Tile& tile, Code& code)
    : kernel_(kernel),
      work_(std::get<ProductWork>(kernel.work)),
      tile_(tile),
      code_(code),
      slices_(slices_per_part(work_, tile)),
      slice_count_(code.size("slices", slices_)) {
  const int64_t tile_rows = ceil_div(work_.shape.rows, tile.rows);
  const int64_t tile_columns = ceil_div(work_.shape.columns, tile.columns);
  const int64_t band = rows_at_a_time(tile_rows, tile_columns);
  const Shape grid = {work_.splits, tile_rows / band, work_.shape.batch, tile_columns, band};
  groups_ = element_count(grid);
  const Coordinates at =
      code.group_coordinates({"split", "band", "tile_batch", "tile_column", "in_band"}, grid);
  const auto multiple = [&](const char* name, const Index& count, int64_t factor) {
    if (!code.is_generic()) return count * factor;
    return code.variable(name, code.expression(count) + " * " + code.size(name, factor),
                         count.max() * factor + 1);
  };
  split_ = at[0];
  if (work_.splits > 1) first_slice_ = multiple("first_slice", split_, slices_);
  first_row_ = (multiple("band_start", at[1], band) + at[4]) * tile.rows;
  batch_ = at[2];
  first_column_ = at[3] * tile.columns;

  const bool slices_keep_to_one_tap =
      work_.taps == 1 || work_.shape.depth / work_.taps % tile.depth == 0;
  if (!work_.live_taps.empty() && std::ssize(work_.live_taps) <= kMaxPhases &&
      work_.taps <= kMaxListedTaps && work_.splits == 1 && slices_keep_to_one_tap) {
    skip_dead_taps();
  }
}

void ProductGrid::skip_dead_taps() {
  const int64_t phases = std::ssize(work_.live_taps);
  code_.constant("int", "phase", code_.expression(batch_ / (work_.shape.batch / phases)));
  std::string counts;
  std::string lists;
  for (int64_t phase = 0; phase < phases; ++phase) {
    const std::vector<int>& taps = work_.live_taps[phase];
    uint32_t list = 0;
    for (size_t i = 0; i < taps.size(); ++i) list |= uint32_t(taps[i]) << (i * kBitsPerTap);
    const std::string choice = phase + 1 < phases ? fmt::format("phase == {} ? ", phase) : "";
    const char* otherwise = phase + 1 < phases ? " : " : "";
    counts += fmt::format("{}{}{}", choice, std::ssize(taps) * slices_ / work_.taps, otherwise);
    lists += fmt::format("{}{:#x}u{}", choice, list, otherwise);
  }
  slice_count_ = "slices";
  code_.line("const int slices = {};", counts);
  reorders_taps_ = work_.taps > 1;
  if (reorders_taps_) code_.line("const uint taps = {};", lists);
}

int64_t ProductGrid::slices() const {
  return code_.is_generic() ? std::max(slices_, kManySlices) : slices_;
}

int ProductGrid::result_lanes(int limit) const {
  int lanes = code_.has_vectors() ? limit : 1;
  while (work_.shape.columns % lanes != 0) lanes /= 2;
  return lanes;
}

std::string ProductGrid::has_slice(const Index& slice) {
  return fmt::format("{} < {}", code_.expression(slice), slice_count_);
}

Index ProductGrid::depth_of(const Index& slice) {
  if (!reorders_taps_) return (first_slice_ + slice) * tile_.depth;
  const int64_t slices_per_tap = slices_ / work_.taps;
  const std::string tap =
      code_.value("int", fmt::format("(taps >> (({}) & 31)) & {}u",
                                     code_.expression(slice / slices_per_tap * kBitsPerTap),
                                     kMaxListedTaps - 1));
  return (Index::variable(tap, work_.taps) * slices_per_tap + slice % slices_per_tap) * tile_.depth;
}

ProductGrid::Results ProductGrid::results_at(const Index& row, const Index& column, int lanes) {
  Bounds exist;
  // Naming a coordinate with its true range lets the epilogue's divisions cancel.
  const Index::Bindings at = {
      {variable::kBatch, batch_},
      {variable::kRow, code_.within(exist, first_row_ + row, "rows", work_.shape.rows)},
      {variable::kColumn,
       code_.within(exist, first_column_ + column, "columns", work_.shape.columns, lanes)},
      {"split", split_}};
  for (const auto& [index, extent] : code_.bind(work_.bounds, at)) add_bound(exist, index, extent);
  const Index part = Index::variable("split", work_.splits) * (kernel_.elements / work_.splits);
  return {code_.bind(work_.position + part, at, lanes), exist};
}

KernelCode ProductGrid::finish() const {
  return {.text = code_.text(),
          .groups = groups_,
          .group_size = tile_.items(),
          .work_per_group = slices_ * tile_.depth * tile_.rows * tile_.columns};
}

}  // namespace anygpu::codegen
