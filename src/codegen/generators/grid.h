#pragma once

#include "codegen/body_writer.h"
#include "codegen/generators/generators.h"

namespace anygpu::codegen {

// Maps a product's tiles to work-groups: which results a group computes, over which slices of the
// depth (the K dimension), and where it stores them.
class ProductGrid {
 public:
  // Declares the group's coordinates.
  ProductGrid(const Kernel& kernel, const Tile& tile, Code& code);

  const Index& batch() const { return batch_; }
  const Index& first_row() const { return first_row_; }
  const Index& first_column() const { return first_column_; }

  // The most slices that any group takes. A generic kernel must be ready for many.
  int64_t slices() const;

  // Gives `body` each of this group's slices.
  template <typename Body>
  void for_each_slice(Body&& body) {
    code_.loop("slice", slice_count_, slices(), std::forward<Body>(body));
  }

  // The condition that this group has such a slice.
  std::string has_slice(const Index& slice);
  Index depth_of(const Index& slice);

  // The widest vector of results, up to `limit`, that never straddles two rows.
  int result_lanes(int limit) const;

  // `lanes` results of the tile from (row, column) to the right, as elements of the kernel.
  struct Results {
    Index first;
    Bounds exist;
  };
  Results results_at(const Index& row, const Index& column, int lanes);

  // All that was written, as a kernel.
  KernelCode finish() const;

 private:
  void skip_dead_taps();

  const Kernel& kernel_;
  const ProductWork& work_;
  const Tile& tile_;
  Code& code_;
  int64_t slices_;
  std::string slice_count_;
  bool reorders_taps_ = false;
  int64_t groups_;
  Index split_;
  Index first_slice_;
  Index batch_;
  Index first_row_;
  Index first_column_;
};

}  // namespace anygpu::codegen
