#pragma once

#include "codegen/generators/operand.h"

namespace anygpu::codegen {

// A tile of 16-bit floats in local memory, from which a matrix unit loads its operands. It is
// filled through registers, so that a slice can be on its way while another is multiplied.
//
// It keeps the order that its operand has in global memory. Each line is one chunk longer than
// its content, which puts neighbouring lines into different banks.
class PaddedTile {
 public:
  static constexpr int kChunkElements = 8;
  static constexpr const char* kArray = "chunks";

  // The local array that holds all tiles.
  static void declare_memory(int64_t bytes, Code& code);

  struct Layout {
    int across;
    int depth;
    int items;           // that copy together
    int64_t first_byte;  // within the array
  };

  PaddedTile(ProductOperand operand, DType dtype, const Layout& layout, Code& code);

  int64_t end_byte() const;
  void declare();

  // Loads the slice that starts at `depth` into registers, and moves those into the tile.
  void fetch(const Index& batch, const Index& first_across, const Index& depth);
  void store_staged();

  // Loads the matrix that starts here. `transposes` swaps the roles of the tile's dimensions.
  std::string load_matrix(ProductOperand::Side side, const Index& across, const Index& depth,
                          bool transposes = false);

 private:
  template <typename Action>
  void for_each_chunk(Action action);
  std::string read_chunk(const Index& batch, const Index& across, const Index& depth);
  Location locate(const Index& line, const Index& element);
  int passes() const;

  ProductOperand operand_;
  Layout layout_;
  Code& code_;
  View view_;
  int lines_;
  int line_chunks_;
  int64_t pitch_;
};

}  // namespace anygpu::codegen
