#include "codegen/generators/item_layout.h"

#include <algorithm>

#include "support/integers.h"

namespace anygpu::codegen {

// A warp covers a compact block, in 2x2 squares: that order has the fewest bank conflicts.
ItemLayout::ItemLayout(const Tile& tile, Code& code)
    : down_(tile.rows / tile.item_rows),
      across_(tile.columns / tile.item_columns),
      row_width_(std::min(4, lowest_bit(tile.item_rows))),
      width_(tile.width) {
  const int warp_across = std::min(8, lowest_bit(across_));
  const int warp_down = kWarp / warp_across;
  const Index item = Index::variable("item", tile.items());
  Index row = item / across_;
  Index column = item % across_;
  if (warp_across > 1 && down_ % warp_down == 0) {
    const Coordinates at = unflatten(
        item, {down_ / warp_down, across_ / warp_across, warp_down / 2, warp_across / 2, 2, 2});
    row = at[0] * warp_down + at[2] * 2 + at[4];
    column = at[1] * warp_across + at[3] * 2 + at[5];
  }
  item_row_ = code.variable("item_row", row);
  item_column_ = code.variable("item_column", column);
}

}  // namespace anygpu::codegen
