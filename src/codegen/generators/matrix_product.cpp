// Products on a device's MatrixUnit. Each subgroup multiplies a part of the group's tile.
#include <algorithm>

#include "codegen/generators/padded_tile.h"
#include "codegen/generators/staged_results.h"

namespace anygpu::codegen {
namespace {

class MatrixProductGenerator {
 public:
  MatrixProductGenerator(const Kernel& kernel, Code& code, const Tile& tile, const MatrixUnit& unit)
      : work_(std::get<ProductWork>(kernel.work)),
        tile_(tile),
        unit_(unit),
        dtype_(storage_of(work_.shape.precision)),
        rows_(tile.item_rows * kItemsDownSubgroup),
        columns_(tile.item_columns * unit.subgroup_size / kItemsDownSubgroup),
        code_(code),
        writer_(kernel, code_),
        grid_(kernel, tile, code_),
        left_({Side::left, work_, code_, writer_}, dtype_, {tile.rows, tile.depth, tile.items(), 0},
              code_),
        right_({Side::right, work_, code_, writer_}, dtype_,
               {tile.columns, tile.depth, tile.items(), left_.end_byte()}, code_),
        staged_(kernel, {unit.rows, columns_, unit.subgroup_size}, grid_, code_, writer_) {}

  KernelCode generate() && {
    const int subgroups = tile_.items() / unit_.subgroup_size;
    PaddedTile::declare_memory(
        std::max(right_.end_byte(), subgroups * staged_.bytes_per_subgroup()), code_);
    left_.declare();
    right_.declare();
    const Index item = Index::variable("item", tile_.items());
    subgroup_ = code_.variable("subgroup", item / unit_.subgroup_size);
    first_row_ = subgroup_ / (tile_.columns / columns_) * rows_;
    first_column_ = subgroup_ % (tile_.columns / columns_) * columns_;
    code_.line("Sums sums[{}][{}];", row_blocks(), column_blocks());
    for (int i = 0; i < row_blocks() * column_blocks(); ++i) {
      code_.line("sums[{}][{}] = zero_sums();", i / column_blocks(), i % column_blocks());
    }
    write_loop();
    write_epilogue(code_.variable("lane", item % unit_.subgroup_size));
    KernelCode result = grid_.finish();
    result.matrices = {unit_, dtype_};
    return result;
  }

 private:
  using Side = ProductOperand::Side;

  int row_blocks() const { return rows_ / unit_.rows; }
  int column_blocks() const { return columns_ / unit_.columns; }

  void fetch(const Index& slice) {
    const Index depth = grid_.depth_of(slice);
    left_.fetch(grid_.batch(), grid_.first_row(), depth);
    right_.fetch(grid_.batch(), grid_.first_column(), depth);
  }

  void multiply() {
    for (int depth = 0; depth < tile_.depth; depth += unit_.depth) {
      Lanes right;
      for (int column = 0; column < columns_; column += unit_.columns) {
        right.push_back(right_.load_matrix(Side::right, first_column_ + column, depth));
      }
      for (int m = 0; m < row_blocks(); ++m) {
        const std::string left = left_.load_matrix(Side::left, first_row_ + m * unit_.rows, depth);
        for (int n = 0; n < column_blocks(); ++n) {
          code_.line("sums[{0}][{1}] = multiply_matrices({2}, {3}, sums[{0}][{1}]);", m, n, left,
                     right[n]);
        }
      }
    }
  }

  // Global loads run a whole slice ahead of their use. The last slice is fetched twice, because a
  // branch would cost a copy of each register.
  void write_loop() {
    fetch(0);
    grid_.for_each_slice([&](const Index& slice) {
      left_.store_staged();
      right_.store_staged();
      code_.barrier();
      if (grid_.slices() > 1) {
        const std::string next = grid_.has_slice(slice + 1) + " ? slice + 1 : slice";
        fetch(code_.variable("next", next, grid_.slices()));
      }
      multiply();
      code_.barrier();
    });
  }

  // Only constants may index the sums, or they would not stay in registers.
  void stage_sums(const Index& block) {
    for (int m = 0; m < row_blocks(); ++m) {
      code_.block(fmt::format("if ({} == {})", code_.expression(block), m), [&] {
        for (int n = 0; n < column_blocks(); ++n) {
          code_.line("store_sums({}, {}, sums[{}][{}]);",
                     code_.dialect().address(staged_.locate(0, n * unit_.columns)), staged_.pitch(),
                     m, n);
        }
      });
    }
  }

  // Unrolled, an epilogue such as GELU overflows the instruction cache. But a loop keeps all sums
  // alive, and then AMD's OpenCL compiler spills.
  void write_epilogue(const Index& lane) {
    staged_.declare(PaddedTile::kArray, subgroup_);
    const bool unrolled = unit_.kind != MatrixUnit::Kind::cooperative;
    code_.loop("block", row_blocks(), unrolled, [&](const Index& block) {
      stage_sums(block);
      code_.line("subgroup_barrier();");
      staged_.write_epilogue(first_row_ + block * unit_.rows, first_column_, lane);
      code_.line("subgroup_barrier();");
    });
  }

  const ProductWork& work_;
  const Tile& tile_;
  const MatrixUnit& unit_;
  DType dtype_;
  int rows_;  // of one subgroup's part
  int columns_;
  Code& code_;
  BodyWriter writer_;
  ProductGrid grid_;
  PaddedTile left_;
  PaddedTile right_;
  StagedResults staged_;
  Index subgroup_;
  Index first_row_;  // of the subgroup's part
  Index first_column_;
};

}  // namespace

KernelCode generate_matrix_product(const Kernel& kernel, Code& code, const Tile& tile,
                                   const MatrixUnit& unit) {
  return MatrixProductGenerator(kernel, code, tile, unit).generate();
}

}  // namespace anygpu::codegen
