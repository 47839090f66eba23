#pragma once

#include "codegen/generators/swizzled_tile.h"
#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// The ring of one side of a product, which starts at `first_byte`.
SwizzledTile ring_of(ProductOperand::Side side, const ProductWork& work, const Tile& tile,
                     int64_t first_byte, Code& code, BodyWriter& writer);

// Four words that hold 16 rows of a left operand or 16 columns of a right one, for two chunks of
// depth, as the tensor cores take them. `transposes` swaps the roles of the tile's dimensions.
std::string load_fragment(SwizzledTile& tile, ProductOperand::Side side, const Index& buffer,
                          const Index& across, const Index& depth, bool transposes, Code& code);

// Takes one operand of a product from its ring into a warp's registers. One step of the
// multiplication takes two chunks of depth.
class TensorOperand {
 public:
  TensorOperand(ProductOperand::Side side, SwizzledTile& ring, const Tile& tile, Code& code);

  int warp_extent() const { return warp_extent_; }

  void declare();

  // Loads one step of the warp's part of a tile into one of two sets of registers.
  void load(int set, const Index& buffer, int step, const Index& warp);

  std::string fragment(int set, const Index& number);

 private:
  std::string registers(int set, const Index& number);

  ProductOperand::Side side_;
  SwizzledTile& ring_;
  Code& code_;
  int warp_extent_;
};

}  // namespace anygpu::codegen
