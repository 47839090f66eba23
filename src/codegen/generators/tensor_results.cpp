#include "codegen/generators/tensor_results.h"

#include "codegen/generators/swizzled_tile.h"

namespace anygpu::codegen {

TensorResults::TensorResults(const Kernel& kernel, const Tile& tile, ProductGrid& grid, Code& code,
                             BodyWriter& writer)
    : tile_(tile),
      code_(code),
      dialect_(code.dialect()),
      staged_(kernel, {kBlockRows, column_blocks() * kBlockColumns, kWarp}, grid, code, writer) {}

int64_t TensorResults::staging_bytes() const {
  return staged_.bytes_per_subgroup() * (tile_.items() / kWarp);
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

void TensorResults::write_epilogue(const Index& first_row, int row_step,
                                   const Index& first_column) {
  staged_.declare(SwizzledTile::memory().array, warp_);
  code_.loop("m", row_blocks(), true, [&](const Index& block) {
    stage(block);
    code_.run("synchronize_warp");
    staged_.write_epilogue(first_row + block * row_step, first_column, lane_);
    code_.run("synchronize_warp");
  });
}

// The tensor cores leave each work-item two neighbouring results.
void TensorResults::stage(const Index& block) {
  code_.loop("n", column_blocks(), true, [&](const Index& column) {
    for (int half = 0; half < 2; ++half) {
      const Location to =
          staged_.locate(lane_ / 4 + half * 8, column * kBlockColumns + lane_ % 4 * 2);
      code_.statement(
          dialect_.store(to, DType::float32, 2, dialect_.half(at(block, column), half)));
    }
  });
}

}  // namespace anygpu::codegen
