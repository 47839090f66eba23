#pragma once

#include "opencl/kernels/body_writer.h"
#include "opencl/kernels/tuning.h"

namespace anygpu::opencl {

// Moves one operand of a product, a slice at a time, into a tile in local memory. The tile has one
// line per step of depth. "Across" is the operand's other dimension: rows or columns.
class Loader {
 public:
  struct Operand {
    std::string name;
    const Body& body;
    std::string across;  // the body's variable
    int64_t extent;
    int tile_extent;
  };

  // Where a work-group stands.
  struct Origin {
    Index batch;
    Index across;
  };

  Loader(const Operand& operand, const ProductWork& work, const Tile& tile, Code& code,
         BodyWriter& writer);

  void declare();

  // Loads the slice that starts at `depth`: into registers if the tile is pipelined, else into the
  // tile.
  void fetch(const Origin& origin, const Index& depth);

  // Moves the registers into one of a pipelined tile's two buffers.
  void stash(const Index& buffer);

  // `width` floats of the tile, from `across` on.
  std::string tile_vector(const Index& buffer, const Index& depth, const Index& across, int width);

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
  Index offset(const Index& buffer, const Index& depth, const Index& across) const;

  Operand operand_;
  const ProductWork& work_;
  const Tile& tile_;
  Code& code_;
  BodyWriter& writer_;
  bool along_depth_;  // the direction in which the operand is contiguous
  int lanes_;
  int depth_items_;
  int across_items_;
  int depth_pieces_;
  int across_pieces_;
};

}  // namespace anygpu::opencl
