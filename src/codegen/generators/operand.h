#pragma once

#include <functional>

#include "codegen/body_writer.h"

namespace anygpu::codegen {

// Reads one side of a product from global memory. "Across" is its dimension other than the depth:
// rows on the left, columns on the right.
class ProductOperand {
 public:
  enum class Side : uint8_t { left, right };

  // The part of a slice that one work-item multiplies.
  struct Block {
    Index batch;
    Index first_depth;
    int depth;
    int across;
    int adjacent;  // how many of its elements across are neighbours
  };

  // One of the variables that the body is written in, besides kBatch.
  struct Dimension {
    std::string variable;
    int64_t extent;
  };

  ProductOperand(std::string name, const Body& body, Dimension across, Dimension depth, Code& code,
                 BodyWriter& writer);
  ProductOperand(Side side, const ProductWork& work, Code& code, BodyWriter& writer);

  const std::string& name() const { return name_; }

  // The direction in which neighbours lie together in memory, and how many of them make a vector.
  bool along_depth() const { return along_depth_; }
  int lanes(int limit) const;
  void read_along_depth() { along_depth_ = true; }

  // Reads one vector. It is zero beyond the depth. Beyond the last row or column it is arbitrary,
  // because those results are never stored.
  Lanes read(const Index& batch, const Index& across, const Index& depth, int lanes);

  // The same vector, in its storage type.
  std::string read_packed(const Index& batch, const Index& across, const Index& depth, int lanes);

  // Where read() would find it.
  Source locate(const Index& batch, const Index& across, const Index& depth, int lanes);

  // Reads a block into registers. `place` says where its nth element across lies in the operand.
  void read_block(const Block& block, DType real, const std::function<Index(const Index&)>& place);
  std::string in_block(const Index& depth, const Index& across);

 private:
  // The bindings, clamped, and the guards under which they stay in bounds.
  std::pair<Index::Bindings, Bounds> confined(const Index& batch, const Index& across,
                                              const Index& depth, int lanes);
  std::string name_;
  const Body& body_;
  Dimension across_;
  Dimension depth_;
  bool along_depth_;
  Code& code_;
  BodyWriter& writer_;
};

}  // namespace anygpu::codegen
