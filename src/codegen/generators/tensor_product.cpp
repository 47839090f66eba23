// Products on NVIDIA's tensor cores. Each warp multiplies a part of the group's tile, or four warps
// do so together as a warpgroup.
#include <algorithm>

#include "codegen/generators/tensor_operand.h"
#include "codegen/generators/tensor_results.h"

namespace anygpu::codegen {
namespace {

class TensorProductGenerator {
 public:
  TensorProductGenerator(const Kernel& kernel, Code& code, const Tile& tile)
      : work_(std::get<ProductWork>(kernel.work)),
        tile_(tile),
        code_(code),
        writer_(kernel, code_),
        grid_(kernel, tile, code_),
        buffers_(std::min<int64_t>(tile.stages, grid_.slices())),
        left_(ring_of(Side::left, work_, tile, 0, code_, writer_)),
        right_(ring_of(Side::right, work_, tile, buffers_ * left_.bytes(), code_, writer_)),
        results_(kernel, tile, grid_, code_, writer_),
        steps_(tile.depth / (2 * left_.chunk_elements())) {}

  KernelCode generate() && {
    SwizzledTile::declare_memory(
        std::max(buffers_ * (left_.bytes() + right_.bytes()), results_.staging_bytes()), code_);
    results_.declare();
    if (tile_.core == Core::warpgroup) {
      multiply_in_warpgroups();
    } else {
      multiply_in_warps();
    }
    return grid_.finish();
  }

 private:
  using Side = ProductOperand::Side;

  // A copy beyond the last slice reads nothing, which spares the loop a branch.
  void fetch(SwizzledTile& ring, const Index& slice) {
    const Index depth = grid_.depth_of(slice);
    ring.fetch(slice % buffers_, grid_.batch(),
               &ring == &left_ ? grid_.first_row() : grid_.first_column(), depth,
               grid_.has_slice(slice));
  }

  void fill_pipeline(int ahead) {
    code_.loop("first", std::min<int64_t>(ahead, grid_.slices()), false, [&](const Index& slice) {
      fetch(left_, slice);
      fetch(right_, slice);
      code_.run("commit_copies");
    });
    for (int64_t slice = grid_.slices(); slice < ahead; ++slice) code_.run("commit_copies");
  }

  void await_copies(int pending) {
    code_.run(fmt::format("await_copies_{}", pending));
    if (tile_.core == Core::warpgroup) code_.run("publish_copies");
    code_.barrier();
  }

  void multiply_fragments(TensorOperand& left, TensorOperand& right, int set) {
    const std::string function = fmt::format("multiply_{}", name_of(work_.shape.precision));
    code_.loop("n", results_.column_blocks() / 2, true, [&](const Index& pair) {
      code_.loop("m", results_.row_blocks(), true, [&](const Index& row) {
        for (int half = 0; half < 2; ++half) {
          const std::string columns = code_.dialect().half(right.fragment(set, pair), half);
          const std::string rows = left.fragment(set, row);
          const std::string sums = results_.at(row, pair * 2 + half);
          code_.line("{} = {};", sums, code_.call(function, {rows, columns, sums}));
        }
      });
    });
  }

  // A software pipeline: copies run `stages - 1` slices ahead of their use, and loads into
  // registers run one step ahead.
  void multiply_in_warps() {
    TensorOperand left(Side::left, left_, tile_, code_);
    TensorOperand right(Side::right, right_, tile_, code_);
    const int warps_across = tile_.columns / right.warp_extent();
    const Index warp_row = code_.variable("warp_row", results_.warp() / warps_across);
    const Index warp_column = code_.variable("warp_column", results_.warp() % warps_across);
    left.declare();
    right.declare();
    const auto load = [&](int step, const Index& slice) {
      code_.block("", [&] {
        const Index buffer = code_.variable("buffer", slice % buffers_);
        left.load(step % 2, buffer, step, warp_row);
        right.load(step % 2, buffer, step, warp_column);
      });
    };

    const int ahead = tile_.stages - 1;
    fill_pipeline(ahead);
    await_copies(ahead - 1);
    load(0, 0);
    const bool fetches = grid_.slices() > ahead;
    grid_.for_each_slice([&](const Index& slice) {
      for (int step = 0; step + 1 < steps_; ++step) {
        load(step + 1, slice);
        if (fetches && step == 0) fetch(left_, slice + ahead);
        if (fetches && step == (steps_ - 1) / 2) fetch(right_, slice + ahead);
        multiply_fragments(left, right, step % 2);
      }
      code_.run("commit_copies");
      if (grid_.slices() > 1) {
        await_copies(ahead - 1);
        load(0, slice + 1);
      }
      multiply_fragments(left, right, 1);
    });
    await_copies(0);
    results_.write_epilogue(warp_row * left.warp_extent(), TensorResults::kBlockRows,
                            warp_column * right.warp_extent());
  }

  // A warpgroup's instruction reads its operands from local memory, and runs while the warps go on.
  // With four stages, one slice is still being multiplied when the next one starts.
  void multiply_in_warpgroups() {
    constexpr int kGroupWarps = kWarpgroup / kWarp;
    constexpr int kRows = kGroupWarps * TensorResults::kBlockRows;
    const int pending = tile_.stages >= 4 ? 1 : 0;
    const int ahead = tile_.stages - 1 - pending;
    const Index first_row =
        code_.variable("warpgroup", results_.warp() / kGroupWarps) * results_.row_blocks() * kRows;
    const auto order = [](const SwizzledTile& ring) {
      return ring.operand().along_depth() ? 0 : 1;
    };
    const std::string function =
        fmt::format("warpgroup_multiply_{}_{}_{}{}", name_of(work_.shape.precision), tile_.columns,
                    order(left_), order(right_));

    fill_pipeline(ahead);
    grid_.for_each_slice([&](const Index& slice) {
      await_copies(ahead - 1);
      const Index buffer = code_.variable("buffer", slice % buffers_);
      code_.run("begin_multiplies");
      for (int depth = 0; depth < tile_.depth; depth += 2 * left_.chunk_elements()) {
        for (int block = 0; block < results_.row_blocks(); ++block) {
          code_.run(function,
                    {results_.row(block), left_.start_of(buffer, first_row + block * kRows, depth),
                     right_.start_of(buffer, 0, depth), std::to_string(right_.panel_bytes()), "1"});
        }
      }
      code_.run("commit_multiplies");
      if (grid_.slices() > ahead) {
        fetch(left_, slice + ahead);
        fetch(right_, slice + ahead);
      }
      code_.run("commit_copies");
      code_.run(fmt::format("await_multiplies_{}", pending));
    });
    code_.run("await_multiplies_0");
    code_.loop("m", results_.row_blocks(), true, [&](const Index& row) {
      code_.loop("n", results_.column_blocks(), true, [&](const Index& column) {
        code_.line("{0} = {1};", results_.at(row, column),
                   code_.call("awaited", {results_.at(row, column)}));
      });
    });
    await_copies(0);
    results_.write_epilogue(first_row + results_.warp() % kGroupWarps * TensorResults::kBlockRows,
                            kRows, 0);
  }

  const ProductWork& work_;
  const Tile& tile_;
  Code& code_;
  BodyWriter writer_;
  ProductGrid grid_;
  int64_t buffers_;
  SwizzledTile left_;
  SwizzledTile right_;
  TensorResults results_;
  int steps_;  // per slice; an even number
};

}  // namespace

KernelCode generate_tensor_product(const Kernel& kernel, Code& code, const Tile& tile) {
  return TensorProductGenerator(kernel, code, tile).generate();
}

}  // namespace anygpu::codegen
