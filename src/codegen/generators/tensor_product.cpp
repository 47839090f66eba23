// Products on NVIDIA's tensor cores. Each warp multiplies a part of the group's tile, in blocks of
// 16 rows by 8 columns.
#include <algorithm>

#include "codegen/generators/grid.h"
#include "codegen/generators/tensor_operand.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

constexpr int kBlockRows = 16;
constexpr int kBlockColumns = 8;

// Keeps the rows of a block of results in different banks.
constexpr int kStagingPadding = 8;

class TensorProductGenerator {
 public:
  TensorProductGenerator(const Kernel& kernel, Code& code, const Tile& tile)
      : work_(std::get<ProductWork>(kernel.work)),
        tile_(tile),
        code_(code),
        dialect_(code.dialect()),
        writer_(kernel, code_),
        grid_(kernel, tile, code_),
        buffers_(std::min<int64_t>(tile.stages, grid_.slices())),
        left_(ProductOperand::Side::left, work_, tile, 0, code_, writer_),
        right_(ProductOperand::Side::right, work_, tile, buffers_ * left_.tile_bytes(), code_,
               writer_),
        element_bytes_(static_cast<int>(size_of(storage_of(work_.shape.precision)))),
        steps_(tile.depth * element_bytes_ / (2 * TensorOperand::kChunkBytes)),
        row_blocks_(left_.warp_extent() / kBlockRows),
        column_blocks_(right_.warp_extent() / kBlockColumns),
        staging_pitch_(right_.warp_extent() + kStagingPadding) {}

  KernelCode generate() && {
    declare();
    write_loop();
    write_epilogue();
    return grid_.finish();
  }

 private:
  void declare() {
    const int warps = tile_.items() / kWarp;
    const int64_t bytes = std::max(buffers_ * (left_.tile_bytes() + right_.tile_bytes()),
                                   warps * kBlockRows * staging_pitch_ * size_of(DType::float32));
    code_.statement(
        dialect_.local_array("chunks", DType::uint32, 4, bytes / TensorOperand::kChunkBytes, 128));
    code_.statement(dialect_.local_view(TensorOperand::tiles(), "chunks", ""));
    const Index item = Index::variable("item", tile_.items());
    lane_ = code_.variable("lane", item % kWarp);
    warp_ = code_.variable("warp", item / kWarp);
    const int warps_across = tile_.columns / right_.warp_extent();
    warp_row_ = code_.variable("warp_row", warp_ / warps_across);
    warp_column_ = code_.variable("warp_column", warp_ % warps_across);
    left_.declare();
    right_.declare();
    code_.line("{} sums[{}][{}];", dialect_.storage_type(DType::float32, 4), row_blocks_,
               column_blocks_);
    code_.loop("m", row_blocks_, true, [&](const Index& row) {
      code_.loop("n", column_blocks_, true, [&](const Index& column) {
        code_.line("{} = {};", sums_at(row, column), dialect_.zero(DType::float32, 4));
      });
    });
  }

  std::string sums_at(const Index& row, const Index& column) {
    return fmt::format("sums[{}][{}]", code_.expression(row), code_.expression(column));
  }

  void call(const std::string& function) { code_.line("{};", code_.call(function, {})); }

  void fetch(TensorOperand& operand, const Index& first_across, const Index& slice) {
    const Index depth = grid_.depth_of(slice);
    operand.fetch(slice % buffers_, grid_.batch(), first_across, depth, grid_.has_slice(slice));
  }

  void await_copies(int pending) {
    call(fmt::format("await_copies_{}", pending));
    code_.barrier();
  }

  void load(int step, const Index& slice) {
    code_.block("", [&] {
      const Index buffer = code_.variable("buffer", slice % buffers_);
      left_.load(step % 2, buffer, step, warp_row_);
      right_.load(step % 2, buffer, step, warp_column_);
    });
  }

  void multiply(int step) {
    const std::string function = fmt::format("multiply_{}", name_of(work_.shape.precision));
    code_.loop("n", column_blocks_ / 2, true, [&](const Index& pair) {
      code_.loop("m", row_blocks_, true, [&](const Index& row) {
        for (int half = 0; half < 2; ++half) {
          const std::string right = dialect_.half(right_.fragment(step % 2, pair), half);
          const std::string left = left_.fragment(step % 2, row);
          const std::string sums = sums_at(row, pair * 2 + half);
          code_.line("{} = {};", sums, code_.call(function, {left, right, sums}));
        }
      });
    });
  }

  // A software pipeline: copies run `stages - 1` slices ahead of their use, and loads into
  // registers run one step ahead. A copy beyond the last slice reads nothing, which spares the loop
  // a branch.
  void write_loop() {
    const int ahead = tile_.stages - 1;
    code_.loop("first", std::min<int64_t>(ahead, grid_.slices()), false, [&](const Index& slice) {
      fetch(left_, grid_.first_row(), slice);
      fetch(right_, grid_.first_column(), slice);
      call("commit_copies");
    });
    for (int64_t slice = grid_.slices(); slice < ahead; ++slice) call("commit_copies");
    await_copies(ahead - 1);
    load(0, 0);
    const bool fetches = grid_.slices() > ahead;
    grid_.for_each_slice([&](const Index& slice) {
      for (int step = 0; step + 1 < steps_; ++step) {
        load(step + 1, slice);
        if (fetches && step == 0) fetch(left_, grid_.first_row(), slice + ahead);
        if (fetches && step == (steps_ - 1) / 2) fetch(right_, grid_.first_column(), slice + ahead);
        multiply(step);
      }
      call("commit_copies");
      if (grid_.slices() > 1) {
        await_copies(ahead - 1);
        load(0, slice + 1);
      }
      multiply(steps_ - 1);
    });
    await_copies(0);
  }

  // The tensor cores leave each work-item two neighbouring results. A pass through local memory
  // gives it a whole vector of them.
  void write_epilogue() {
    code_.statement(dialect_.local_view(staged_, "chunks",
                                        code_.expression(warp_ * kBlockRows * staging_pitch_)));
    code_.loop("m", row_blocks_, true, [&](const Index& block) {
      stage(block);
      call("synchronize_warp");
      finish_staged(block);
      call("synchronize_warp");
    });
  }

  void stage(const Index& block) {
    code_.loop("n", column_blocks_, true, [&](const Index& column) {
      for (int half = 0; half < 2; ++half) {
        const Index place =
            (lane_ / 4 + half * 8) * staging_pitch_ + column * kBlockColumns + lane_ % 4 * 2;
        const std::string pair = dialect_.half(sums_at(block, column), half);
        code_.statement(dialect_.store(code_.locate(staged_, place), DType::float32, 2, pair));
      }
    });
  }

  Lanes read_staged(const Index& row, const Index& column, int lanes) {
    const int width = std::min(lanes, 4);
    const std::string type = dialect_.storage_type(DType::float32, width);
    Lanes values;
    for (int first = 0; first < lanes; first += width) {
      const Location from =
          code_.locate(staged_.read_only(), row * staging_pitch_ + column + first);
      const std::string vector = code_.value(type, dialect_.load(from, DType::float32, width));
      for (int lane = 0; lane < width; ++lane)
        values.push_back(dialect_.component(vector, lane, width));
    }
    return values;
  }

  // Takes several vectors at a time, so that the epilogue's loads overlap.
  void finish_staged(const Index& block) {
    int lanes = TensorOperand::kChunkBytes / element_bytes_;
    while (work_.shape.columns % lanes != 0) lanes /= 2;
    const int row_vectors = right_.warp_extent() / lanes;
    const int vectors = kBlockRows * row_vectors / kWarp;
    const int together = std::min(lowest_bit(vectors), 4);
    code_.loop("n", vectors / together, lanes >= 4, [&](const Index& pass) {
      std::vector<Index> elements;
      std::vector<Bounds> exist;
      Lanes values;
      for (const Index& vector : consecutive(pass * together, together)) {
        const Index row = (vector * kWarp + lane_) / row_vectors;
        const Index column = (vector * kWarp + lane_) % row_vectors * lanes;
        const ProductGrid::Results results =
            grid_.results_at(warp_row_ * left_.warp_extent() + block * kBlockRows + row,
                             warp_column_ * right_.warp_extent() + column, lanes);
        std::ranges::copy(consecutive(results.first, lanes), std::back_inserter(elements));
        std::ranges::copy(read_staged(row, column, lanes), std::back_inserter(values));
        exist.insert(exist.end(), lanes, results.exist);
      }
      writer_.write_epilogue(elements, {values}, exist);
    });
  }

  const ProductWork& work_;
  const Tile& tile_;
  Code& code_;
  const Dialect& dialect_;
  BodyWriter writer_;
  ProductGrid grid_;
  int64_t buffers_;
  TensorOperand left_;
  TensorOperand right_;
  int element_bytes_;
  int steps_;  // per slice; an even number
  int row_blocks_;
  int column_blocks_;
  int64_t staging_pitch_;
  View staged_{Space::local, "staged", DType::float32};  // the warp's part, after the loop
  Index lane_;
  Index warp_;
  Index warp_row_;
  Index warp_column_;
};

}  // namespace

KernelCode generate_tensor_product(const Kernel& kernel, Code& code, const Tile& tile) {
  return TensorProductGenerator(kernel, code, tile).generate();
}

}  // namespace anygpu::codegen
