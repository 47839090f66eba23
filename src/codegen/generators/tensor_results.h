#pragma once

#include "codegen/generators/staged_results.h"

namespace anygpu::codegen {

// The sums of a warp on the tensor cores, in blocks of 16 rows by 8 columns.
class TensorResults {
 public:
  static constexpr int kBlockRows = 16;
  static constexpr int kBlockColumns = 8;

  TensorResults(const Kernel& kernel, const Tile& tile, ProductGrid& grid, Code& code,
                BodyWriter& writer);

  int row_blocks() const { return tile_.item_rows / 2; }
  int column_blocks() const { return tile_.item_columns / 2; }

  // The local memory that write_epilogue() takes from the rings.
  int64_t staging_bytes() const;

  // Declares `lane`, `warp`, and the sums as zeros.
  void declare();
  const Index& warp() const { return warp_; }

  // A vector of four sums, and the array of those for a block of rows.
  std::string at(const Index& row_block, const Index& column_block);
  std::string row(const Index& row_block);

  // The warp's blocks of rows lie `row_step` apart in the tile.
  void write_epilogue(const Index& first_row, int row_step, const Index& first_column);

 private:
  void stage(const Index& block);

  const Tile& tile_;
  Code& code_;
  const Dialect& dialect_;
  StagedResults staged_;
  Index lane_;
  Index warp_;
};

}  // namespace anygpu::codegen
