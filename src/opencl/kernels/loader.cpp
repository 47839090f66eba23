#include "opencl/kernels/loader.h"

#include <algorithm>
#include <bit>

#include "support/integers.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

constexpr int kLocalBanks = 32;

// How far apart in memory the first two elements along a variable are.
int64_t first_stride(const Body& body, const std::string& along) {
  for (const Instruction& step : body.instructions) {
    if (step.kind != Instruction::Kind::load) continue;
    const Index distance =
        step.index.substitute({{along, 1}}) - step.index.substitute({{along, 0}});
    if (distance != 0) return std::abs(distance.constant());
  }
  return INT64_MAX;
}

int lowest_bit(int value) {
  return 1 << std::countr_zero(static_cast<unsigned>(value));
}

}  // namespace

Loader::Loader(const Operand& operand, const ProductWork& work, const Tile& tile, Code& code,
               BodyWriter& writer)
    : operand_(operand),
      work_(work),
      tile_(tile),
      code_(code),
      writer_(writer),
      along_depth_(first_stride(operand.body, variable::kDepth) <
                   first_stride(operand.body, operand.across)),
      lanes_(along_depth_ ? vector_width(operand.body, variable::kDepth, work.shape.depth,
                                         std::min(tile.width, tile.depth))
                          : vector_width(operand.body, operand.across, operand.extent,
                                         std::min(tile.width, lowest_bit(operand.tile_extent)))) {
  // A work-item keeps to one depth where it can, so that it works out that part of an address once.
  const int depth_slots = tile.depth / (along_depth_ ? lanes_ : 1);
  depth_items_ = std::min(depth_slots, lowest_bit(tile.items()));
  across_items_ = tile.items() / depth_items_;
  depth_pieces_ = depth_slots / depth_items_;
  across_pieces_ =
      static_cast<int>(ceil_div(operand.tile_extent / (along_depth_ ? 1 : lanes_), across_items_));
}

void Loader::declare() {
  const int64_t floats = offset(tile_.pipelined ? 2 : 1, 0, 0).constant();
  code_.line("local {} {}_tile[{}];", storage_type(work_.multiply, tile_.width), operand_.name,
             ceil_div(floats, tile_.width));
  code_.line("local {0}* const {1} = (local {0}*){1}_tile;", storage_type(work_.multiply),
             operand_.name);
  if (tile_.pipelined) {
    code_.line("{} {}_next[{}];", compute_type(work_.multiply), operand_.name,
               depth_pieces_ * across_pieces_ * lanes_);
  }
}

// Work-items that load along the depth write down the tile's columns. Shifting each vector's lines
// spreads those writes over the banks.
Index Loader::offset(const Index& buffer, const Index& depth, const Index& across) const {
  const int skew =
      along_depth_ && tile_.pipelined ? std::max(kLocalBanks / depth_items_ % kLocalBanks, 4) : 0;
  const Index line = buffer * tile_.depth + depth;
  return line * operand_.tile_extent + line / lanes_ * skew + across;
}

template <typename Action>
void Loader::for_each_piece(Action action) {
  const Index item = Index::variable("item", tile_.items());
  const Index own_depth = along_depth_ ? item % depth_items_ : item / across_items_;
  const Index own_across = along_depth_ ? item / depth_items_ : item % across_items_;
  code_.loop("down", depth_pieces_, tile_.pipelined, [&](const Index& down) {
    code_.loop("over", across_pieces_, tile_.pipelined, [&](const Index& over) {
      action(Piece{down * across_pieces_ + over,
                   (own_depth + down * depth_items_) * (along_depth_ ? lanes_ : 1),
                   (own_across + over * across_items_) * (along_depth_ ? 1 : lanes_)});
    });
  });
}

void Loader::fetch(const Origin& origin, const Index& depth) {
  for_each_piece([&](const Piece& piece) {
    // Beyond the edge any element will do, because those results are dropped.
    const int64_t step = along_depth_ ? 1 : lanes_;
    Index across = origin.across + piece.across;
    if (across.max() >= operand_.extent) {
      const int64_t slots = operand_.extent / step;
      across = code_.variable(
                   "within", fmt::format("min({}, {})", code_.expression(across / step), slots - 1),
                   slots) *
               step;
    }
    // Beyond the depth it has to be zero. The bound goes to the loads, which are all that a body of
    // views consists of.
    const int64_t depth_step = along_depth_ ? lanes_ : 1;
    const Index k = depth + piece.depth;
    Body body = operand_.body;
    for (Instruction& load : body.instructions) {
      if (load.kind != Instruction::Kind::load) continue;
      add_bound(load.bounds, k / depth_step, work_.shape.depth / depth_step);
    }
    const Lanes values = writer_.evaluate(
        body, {{variable::kBatch, origin.batch}, {operand_.across, across}, {variable::kDepth, k}},
        along_depth_ ? variable::kDepth : operand_.across, lanes_)[0];
    if (!tile_.pipelined) return store(0, piece, values);
    for (int lane = 0; lane < lanes_; ++lane)
      code_.line("{} = {};", staged(piece, lane), values[lane]);
  });
}

void Loader::stash(const Index& buffer) {
  for_each_piece([&](const Piece& piece) {
    Lanes values;
    for (int lane = 0; lane < lanes_; ++lane) values.push_back(staged(piece, lane));
    store(buffer, piece, values);
  });
}

void Loader::store(const Index& buffer, const Piece& piece, const Lanes& values) {
  Bounds inside;
  add_bound(inside, piece.across, operand_.tile_extent);
  code_.only_if(inside, [&] {
    if (along_depth_) {
      for (int lane = 0; lane < lanes_; ++lane) {
        code_.line("{} = {};", tile_vector(buffer, piece.depth + lane, piece.across, 1),
                   values[lane]);
      }
    } else {
      code_.line("{} = ({})({});", tile_vector(buffer, piece.depth, piece.across, lanes_),
                 storage_type(work_.multiply, lanes_), join(values, ", "));
    }
  });
}

std::string Loader::staged(const Piece& piece, int lane) {
  return fmt::format("{}_next[{}]", operand_.name, code_.expression(piece.number * lanes_ + lane));
}

std::string Loader::tile_vector(const Index& buffer, const Index& depth, const Index& across,
                                int width) {
  return fmt::format("*(local {}*)({})", storage_type(work_.multiply, width),
                     code_.address(operand_.name, offset(buffer, depth, across)));
}

}  // namespace anygpu::opencl
