#pragma once

#include "codegen/generators/grid.h"

namespace anygpu::codegen {

// A block of a product's results, which a subgroup has put into local memory. Matrix instructions
// scatter their results over the work-items. From here each one takes whole vectors of them.
class StagedResults {
 public:
  struct Layout {
    int rows;
    int columns;
    int subgroup_size;
  };

  StagedResults(const Kernel& kernel, const Layout& layout, ProductGrid& grid, Code& code,
                BodyWriter& writer);

  int64_t pitch() const { return pitch_; }
  int64_t bytes_per_subgroup() const { return pitch_ * layout_.rows * size_of(DType::float32); }

  // Each subgroup gets a part of the local array.
  void declare(const std::string& array, const Index& subgroup);
  Location locate(const Index& row, const Index& column);

  // The block lies at this row and column of the group's tile.
  void write_epilogue(const Index& first_row, const Index& first_column, const Index& lane);

 private:
  Lanes read(const Index& row, const Index& column, int lanes);

  const Kernel& kernel_;
  Layout layout_;
  ProductGrid& grid_;
  Code& code_;
  BodyWriter& writer_;
  int64_t pitch_;
  View view_{Space::local, "staged", DType::float32};
};

}  // namespace anygpu::codegen
