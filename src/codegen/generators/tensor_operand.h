#pragma once

#include "codegen/generators/operand.h"
#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Takes one operand of a product to the tensor cores: from global memory into a ring of tiles in
// local memory, and from there into a warp's registers.
//
// A tile keeps the order that the operand has in global memory, as lines of 16-byte chunks. One
// step of the multiplication takes two chunks of depth.
class TensorOperand {
 public:
  static constexpr int kChunkBytes = 16;

  // The bytes of local memory that hold the rings of both operands.
  static View tiles() { return {Space::local, "tiles", DType::uint8}; }

  // The ring starts at `first_byte` of tiles().
  TensorOperand(ProductOperand::Side side, const ProductWork& work, const Tile& tile,
                int64_t first_byte, Code& code, BodyWriter& writer);

  int64_t tile_bytes() const { return int64_t{tile_extent_} * tile_.depth * element_bytes_; }
  int warp_extent() const { return warp_extent_; }

  void declare();

  // Starts to copy the slice at `depth` into a tile, or zeros unless `wanted` holds.
  void fetch(const Index& buffer, const Index& batch, const Index& first_across, const Index& depth,
             const std::string& wanted);

  // Loads one step of the warp's part of a tile into one of two sets of registers.
  void load(int set, const Index& buffer, int step, const Index& warp);

  // Four words that hold 16 rows or columns, as the tensor cores take it.
  std::string fragment(int set, const Index& number);

 private:
  // The instruction that loads matrices can transpose 16-bit elements only.
  bool loads_singly() const { return element_bytes_ == 4 && !operand_.along_depth(); }

  // The first row or column, and the first depth, of one of a fragment's four matrices.
  std::pair<Index, Index> corner_of(const Index& matrix) const;
  std::string registers(int set, const Index& number);
  Location locate(const Index& buffer, const Index& line, const Index& element);

  ProductOperand operand_;
  const Tile& tile_;
  Code& code_;
  bool is_left_;
  int64_t first_byte_;
  int element_bytes_;
  int chunk_elements_;
  int tile_extent_;
  int warp_extent_;
  int line_elements_;
};

}  // namespace anygpu::codegen
