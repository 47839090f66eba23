#pragma once

#include "codegen/code.h"
#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Which results of a tile a work-item holds. They are spread over the tile in vectors, so that
// neighbouring work-items read neighbouring addresses.
class ItemLayout {
 public:
  // Declares the work-item's place.
  ItemLayout(const Tile& tile, Code& code);

  // How many of its rows are neighbours.
  int row_width() const { return row_width_; }
  const Index& item_column() const { return item_column_; }

  // Where the work-item's nth row and column lie in the tile.
  Index row(const Index& n) const {
    return (n / row_width_ * down_ + item_row_) * row_width_ + n % row_width_;
  }
  Index column(const Index& n) const {
    return (n / width_ * across_ + item_column_) * width_ + n % width_;
  }

 private:
  int down_;
  int across_;
  int row_width_;
  int width_;
  Index item_row_;
  Index item_column_;
};

}  // namespace anygpu::codegen
