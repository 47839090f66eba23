#include "codegen/generators/loader.h"

#include <algorithm>

#include "support/integers.h"

namespace anygpu::codegen {
namespace {

constexpr int kLocalBanks = 32;

}  // namespace

TileLoader::TileLoader(ProductOperand& operand, int tile_extent, const Tile& tile, Code& code)
    : operand_(operand),
      tile_extent_(tile_extent),
      tile_(tile),
      code_(code),
      view_{Space::local, operand.name(), DType::float32},
      along_depth_(operand.along_depth()),
      lanes_(operand.lanes(
          std::min(tile.width, lowest_bit(along_depth_ ? tile.depth : tile_extent)))) {
  // Where it can, a work-item loads from a single depth, so that it computes that part of the
  // address once.
  const int depth_slots = tile.depth / (along_depth_ ? lanes_ : 1);
  depth_items_ = std::min(depth_slots, lowest_bit(tile.items()));
  across_items_ = tile.items() / depth_items_;
  depth_pieces_ = depth_slots / depth_items_;
  across_pieces_ =
      static_cast<int>(ceil_div(tile_extent / (along_depth_ ? 1 : lanes_), across_items_));
}

int64_t TileLoader::floats() const {
  return round_up(offset(Index(tile_.pipelined() ? 2 : 1) * tile_.depth, 0).constant(),
                  tile_.width);
}

void TileLoader::declare() {
  const std::string array = view_.name + "_tile";
  code_.statement(
      code_.dialect().local_array(array, DType::float32, tile_.width, floats() / tile_.width, 0));
  declare_in(array, 0);
}

void TileLoader::declare_in(const std::string& array, int64_t first_float) {
  view_.array = array;
  code_.statement(
      code_.dialect().local_view(view_, first_float > 0 ? std::to_string(first_float) : ""));
  if (tile_.pipelined()) {
    code_.line("float {}_next[{}];", operand_.name(), depth_pieces_ * across_pieces_ * lanes_);
  }
}

// Work-items that load along the depth write down the tile's columns. Skewing the lines avoids bank
// conflicts there.
Index TileLoader::offset(const Index& line, const Index& across) const {
  const int skew =
      along_depth_ && tile_.pipelined() ? std::max(kLocalBanks / depth_items_ % kLocalBanks, 4) : 0;
  return line * tile_extent_ + line / lanes_ * skew + across;
}

template <typename Action>
void TileLoader::for_each_piece(Action action) {
  const Index item = Index::variable("item", tile_.items());
  const Index own_depth = along_depth_ ? item % depth_items_ : item / across_items_;
  const Index own_across = along_depth_ ? item / depth_items_ : item % across_items_;
  code_.loop("down", depth_pieces_, tile_.pipelined(), [&](const Index& down) {
    code_.loop("over", across_pieces_, tile_.pipelined(), [&](const Index& over) {
      action(Piece{down * across_pieces_ + over,
                   (own_depth + down * depth_items_) * (along_depth_ ? lanes_ : 1),
                   (own_across + over * across_items_) * (along_depth_ ? 1 : lanes_)});
    });
  });
}

void TileLoader::fetch(const Index& batch, const Index& first_across, const Index& depth) {
  for_each_piece([&](const Piece& piece) {
    const Lanes values =
        operand_.read(batch, first_across + piece.across, depth + piece.depth, lanes_);
    if (!tile_.pipelined()) return store(0, piece, values);
    for (int lane = 0; lane < lanes_; ++lane)
      code_.line("{} = {};", staged(piece, lane), values[lane]);
  });
}

void TileLoader::store_staged(const Index& buffer) {
  for_each_piece([&](const Piece& piece) {
    Lanes values;
    for (int lane = 0; lane < lanes_; ++lane) values.push_back(staged(piece, lane));
    store(buffer, piece, values);
  });
}

void TileLoader::store(const Index& buffer, const Piece& piece, const Lanes& values) {
  const Index line = buffer * tile_.depth + piece.depth;
  const auto write = [&](const Index& to_line, int width, const std::string& value) {
    const Location to = code_.locate(view_, offset(to_line, piece.across));
    code_.statement(code_.dialect().store(to, DType::float32, width, value));
  };
  Bounds inside;
  add_bound(inside, piece.across, tile_extent_);
  code_.only_if(inside, [&] {
    if (along_depth_) {
      for (int lane = 0; lane < lanes_; ++lane) write(line + lane, 1, values[lane]);
    } else {
      write(line, lanes_, code_.dialect().vector(DType::float32, lanes_, values));
    }
  });
}

std::string TileLoader::staged(const Piece& piece, int lane) {
  return fmt::format("{}_next[{}]", operand_.name(),
                     code_.expression(piece.number * lanes_ + lane));
}

std::string TileLoader::load_vector(const Index& line, const Index& across, int width) {
  return code_.dialect().load(code_.locate(view_, offset(line, across)), DType::float32, width);
}

}  // namespace anygpu::codegen
