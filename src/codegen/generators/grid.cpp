#include "codegen/generators/grid.h"

#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// A tap is one element of a filter's window. A list of taps is one uint, with a hexadecimal digit
// for each.
constexpr int kBitsPerTap = 4;
constexpr int64_t kMaxListedTaps = 8;
constexpr int64_t kMaxPhases = 16;

}  // namespace

ProductGrid::ProductGrid(const Kernel& kernel, const Tile& tile, Code& code)
    : kernel_(kernel),
      work_(std::get<ProductWork>(kernel.work)),
      tile_(tile),
      code_(code),
      slices_(ceil_div(ceil_div(work_.shape.depth, tile.depth), work_.splits)),
      slice_count_(std::to_string(slices_)) {
  const Shape grid = {work_.splits, ceil_div(work_.shape.rows, tile.rows), work_.shape.batch,
                      ceil_div(work_.shape.columns, tile.columns)};
  groups_ = element_count(grid);
  const Coordinates at = unflatten(Index::variable("group", groups_), grid);
  split_ = code.variable("split", at[0]);
  first_row_ = code.variable("tile_row", at[1]) * tile.rows;
  batch_ = code.variable("tile_batch", at[2]);
  first_column_ = code.variable("tile_column", at[3]) * tile.columns;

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

std::string ProductGrid::has_slice(const Index& slice) {
  return fmt::format("{} < {}", code_.expression(slice), slice_count_);
}

Index ProductGrid::depth_of(const Index& slice) {
  if (!reorders_taps_) return (split_ * slices_ + slice) * tile_.depth;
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
  const auto within = [&](const Index& index, int64_t extent) {
    add_bound(exist, index, extent);
    if (index.max() < extent) return index;
    return Index::variable(code_.value("int", code_.expression(index)), extent);
  };
  const Index::Bindings at = {
      {variable::kBatch, batch_},
      {variable::kRow, within(first_row_ + row, work_.shape.rows)},
      {variable::kColumn,
       within((first_column_ + column) / lanes, work_.shape.columns / lanes) * lanes}};
  for (const auto& [index, extent] : substitute(work_.bounds, at)) add_bound(exist, index, extent);
  return {work_.position.substitute(at) + split_ * (kernel_.elements / work_.splits), exist};
}

KernelCode ProductGrid::finish() const {
  return {.text = code_.text(),
          .groups = groups_,
          .group_size = tile_.items(),
          .work_per_group = slices_ * tile_.depth * tile_.rows * tile_.columns};
}

}  // namespace anygpu::codegen
