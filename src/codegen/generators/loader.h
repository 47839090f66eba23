#pragma once

#include "codegen/generators/operand.h"
#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// Moves one operand of a product, a slice at a time, into a tile in local memory. The tile has one
// line per step of depth.
class TileLoader {
 public:
  TileLoader(ProductOperand& operand, int tile_extent, const Tile& tile, Code& code);

  int64_t floats() const;

  // In a local array of its own, or in a part of `array`.
  void declare();
  void declare_in(const std::string& array, int64_t first_float);

  // Loads the slice that starts at `depth`: into registers if the tile is pipelined, else into the
  // tile.
  void fetch(const Index& batch, const Index& first_across, const Index& depth);

  // Moves the registers into one of a pipelined tile's two buffers.
  void store_staged(const Index& buffer);

  // `width` floats of a line, from `across` on. The second buffer's lines follow the first one's.
  std::string load_vector(const Index& line, const Index& across, int width);

 private:
  // A work-item's share of a slice.
  struct Piece {
    Index number;
    Index depth;
    Index across;
  };

  template <typename Action>
  void for_each_piece(Action action);
  void store(const Index& buffer, const Piece& piece, const Lanes& values);
  std::string staged(const Piece& piece, int lane);
  Index offset(const Index& line, const Index& across) const;

  ProductOperand& operand_;
  int tile_extent_;
  const Tile& tile_;
  Code& code_;
  View view_;
  bool along_depth_;
  int lanes_;
  int depth_items_;
  int across_items_;
  int depth_pieces_;
  int across_pieces_;
};

}  // namespace anygpu::codegen
