#pragma once

#include "codegen/generators/operand.h"

namespace anygpu::codegen {

// A ring of tiles in local memory, which asynchronous copies fill for the tensor cores.
//
// A tile keeps the order that its operand has in global memory, as lines of 16-byte chunks. Lines
// of more than kPanelBytes are cut into panels, which follow each other.
class SwizzledTile {
 public:
  static constexpr int kChunkBytes = 16;
  static constexpr int kPanelBytes = 128;

  // The bytes of local memory that hold all rings.
  static View memory() { return {Space::local, "tiles", DType::uint8, true, "chunks"}; }
  static void declare_memory(int64_t bytes, Code& code);

  struct Layout {
    int across;
    int depth;
    int element_bytes;
    int items;           // that copy together
    int64_t first_byte;  // within memory()
  };

  SwizzledTile(ProductOperand operand, const Layout& layout, Code& code);

  const ProductOperand& operand() const { return operand_; }
  int64_t bytes() const { return int64_t{layout_.across} * layout_.depth * layout_.element_bytes; }
  int chunk_elements() const { return chunk_elements_; }
  int64_t panel_bytes() const { return int64_t{lines_} * kPanelBytes; }

  // The instruction that loads matrices can transpose 16-bit elements only.
  bool loads_singly() const { return layout_.element_bytes == 4 && !operand_.along_depth(); }

  // Starts to copy the slice at `depth` into a tile, or zeros unless `wanted` holds.
  void fetch(const Index& buffer, const Index& batch, const Index& first_across, const Index& depth,
             const std::string& wanted);

  Location locate(const Index& buffer, const Index& across, const Index& depth);

  // The address of a part that starts on a multiple of 8 lines, for a warpgroup's instructions.
  std::string start_of(const Index& buffer, const Index& across, const Index& depth) {
    return code_.dialect().address(locate(buffer, across, depth));
  }

 private:
  Location in_line(const Index& buffer, const Index& line, const Index& element);

  ProductOperand operand_;
  Layout layout_;
  Code& code_;
  int chunk_elements_;
  int lines_;
  int line_elements_;
};

}  // namespace anygpu::codegen
