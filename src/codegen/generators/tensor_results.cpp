#include "codegen/generators/tensor_results.h"

#include <algorithm>

#include "codegen/generators/swizzled_tile.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// Keeps the rows of a block of results in different banks.
constexpr int kStagingPadding = 8;

// A longer epilogue would overflow the instruction cache if it were unrolled.
constexpr size_t kLongestUnrolled = 10;

}  // namespace

TensorResults::TensorResults(const Kernel& kernel, const Tile& tile, ProductGrid& grid, Code& code,
                             BodyWriter& writer)
    : kernel_(kernel),
      tile_(tile),
      grid_(grid),
      code_(code),
      dialect_(code.dialect()),
      writer_(writer),
      pitch_(column_blocks() * kBlockColumns + kStagingPadding) {}

int64_t TensorResults::staging_bytes() const {
  return pitch_ * kBlockRows * (tile_.items() / kWarp) * size_of(DType::float32);
}

void TensorResults::declare() {
  const Index item = Index::variable("item", tile_.items());
  lane_ = code_.variable("lane", item % kWarp);
  warp_ = code_.variable("warp", item / kWarp);
  code_.line("{} sums[{}][{}];", dialect_.storage_type(DType::float32, 4), row_blocks(),
             column_blocks());
  code_.loop("m", row_blocks(), true, [&](const Index& row) {
    code_.loop("n", column_blocks(), true, [&](const Index& column) {
      code_.line("{} = {};", at(row, column), dialect_.zero(DType::float32, 4));
    });
  });
}

std::string TensorResults::row(const Index& row_block) {
  return fmt::format("sums[{}]", code_.expression(row_block));
}

std::string TensorResults::at(const Index& row_block, const Index& column_block) {
  return fmt::format("{}[{}]", row(row_block), code_.expression(column_block));
}

// The tensor cores leave each work-item two neighbouring results. A pass through local memory gives
// it a whole vector of them.
void TensorResults::write_epilogue(const Index& first_row, int row_step,
                                   const Index& first_column) {
  code_.statement(
      dialect_.local_view(staged_, "chunks", code_.expression(warp_ * kBlockRows * pitch_)));
  code_.loop("m", row_blocks(), true, [&](const Index& block) {
    stage(block);
    code_.run("synchronize_warp");
    finish_staged(first_row + block * row_step, first_column);
    code_.run("synchronize_warp");
  });
}

void TensorResults::stage(const Index& block) {
  code_.loop("n", column_blocks(), true, [&](const Index& column) {
    for (int half = 0; half < 2; ++half) {
      const Index place = (lane_ / 4 + half * 8) * pitch_ + column * kBlockColumns + lane_ % 4 * 2;
      const std::string pair = dialect_.half(at(block, column), half);
      code_.statement(dialect_.store(code_.locate(staged_, place), DType::float32, 2, pair));
    }
  });
}

Lanes TensorResults::read_staged(const Index& row, const Index& column, int lanes) {
  const int width = std::min(lanes, 4);
  const std::string type = dialect_.storage_type(DType::float32, width);
  Lanes values;
  for (int first = 0; first < lanes; first += width) {
    const Location from = code_.locate(staged_.read_only(), row * pitch_ + column + first);
    const std::string vector = code_.value(type, dialect_.load(from, DType::float32, width));
    for (int lane = 0; lane < width; ++lane)
      values.push_back(dialect_.component(vector, lane, width));
  }
  return values;
}

// Takes several vectors at a time, so that the epilogue's loads overlap. A generic kernel is
// generated for each new shape, and so keeps a long epilogue's text short.
void TensorResults::finish_staged(const Index& first_row, const Index& first_column) {
  const Precision precision = std::get<ProductWork>(kernel_.work).shape.precision;
  const int lanes = grid_.result_lanes(SwizzledTile::kChunkBytes /
                                       static_cast<int>(size_of(storage_of(precision))));
  const int row_vectors = column_blocks() * kBlockColumns / lanes;
  const int vectors = kBlockRows * row_vectors / kWarp;
  const bool is_short = kernel_.epilogue.instructions.size() <= kLongestUnrolled;
  const int together = std::min(lowest_bit(vectors), is_short || !code_.is_generic() ? 4 : 2);
  code_.loop("n", vectors / together, lanes >= 4 && is_short, [&](const Index& pass) {
    std::vector<Index> elements;
    std::vector<Bounds> exist;
    Lanes values;
    for (const Index& vector : consecutive(pass * together, together)) {
      const Index row = (vector * kWarp + lane_) / row_vectors;
      const Index column = (vector * kWarp + lane_) % row_vectors * lanes;
      const ProductGrid::Results results =
          grid_.results_at(first_row + row, first_column + column, lanes);
      std::ranges::copy(consecutive(results.first, lanes), std::back_inserter(elements));
      std::ranges::copy(read_staged(row, column, lanes), std::back_inserter(values));
      exist.insert(exist.end(), lanes, results.exist);
    }
    writer_.write_epilogue(elements, {values}, exist);
  });
}

}  // namespace anygpu::codegen
