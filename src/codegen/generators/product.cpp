// One generator for matmul and every direction of convolution: two loaders, a core that multiplies
// their tiles, and the kernel's epilogue.
#include <algorithm>

#include "codegen/generators/grid.h"
#include "codegen/generators/item_layout.h"
#include "codegen/generators/loader.h"

namespace anygpu::codegen {
namespace {

class ProductGenerator {
 public:
  ProductGenerator(const Kernel& kernel, Code& code, const Tile& tile)
      : work_(std::get<ProductWork>(kernel.work)),
        tile_(tile),
        real_(sums_of(work_.shape.precision)),
        code_(code),
        dialect_(code.dialect()),
        writer_(kernel, code_),
        grid_(kernel, tile, code_),
        left_(ProductOperand::Side::left, work_, code_, writer_),
        right_(ProductOperand::Side::right, work_, code_, writer_),
        left_loader_(left_, tile.rows, tile, code_),
        right_loader_(right_, tile.columns, tile, code_),
        layout_(tile, code_),
        row_width_(layout_.row_width()),
        vectors_(tile.item_columns / tile.width) {}

  KernelCode generate(const GpuTarget& target) && {
    if (tile_.core != Core::registers) {
      left_loader_.declare();
      right_loader_.declare();
    }

    code_.line("{} sums[{}][{}];", dialect_.storage_type(real_, tile_.width), tile_.item_rows,
               vectors_);
    for_each_sum([&](const Index&, const Index&, const std::string& sum) {
      code_.line("{} = {};", sum, dialect_.zero(real_, tile_.width));
    });
    const int fragments = tile_.pipelined() ? 2 : 1;
    code_.line("{} a[{}][{}];", dialect_.compute_type(real_), fragments, tile_.item_rows);
    code_.line("{} b[{}][{}];", dialect_.storage_type(real_, tile_.width), fragments, vectors_);
    if (tile_.pipelined()) {
      write_pipelined_loop();
    } else if (tile_.core == Core::registers) {
      write_register_loop();
    } else {
      write_plain_loop();
    }
    write_epilogue(target);
    return grid_.finish();
  }

 private:
  template <typename Action>
  void for_each_sum(Action action) {
    code_.loop("m", tile_.item_rows, true, [&](const Index& row) {
      code_.loop("n", vectors_, true, [&](const Index& vector) {
        action(row, vector,
               fmt::format("sums[{}][{}]", code_.expression(row), code_.expression(vector)));
      });
    });
  }

  void fetch(const Index& slice) {
    const Index depth = grid_.depth_of(slice);
    left_loader_.fetch(grid_.batch(), grid_.first_row(), depth);
    right_loader_.fetch(grid_.batch(), grid_.first_column(), depth);
  }

  void store_staged(const Index& buffer) {
    left_loader_.store_staged(buffer);
    right_loader_.store_staged(buffer);
  }

  void read_fragments(const Index& fragment, const Index& line) {
    code_.block("", [&] {
      const std::string which = code_.expression(fragment);
      for (int row = 0; row < tile_.item_rows; row += row_width_) {
        const std::string values =
            code_.value(dialect_.storage_type(DType::float32, row_width_),
                        left_loader_.load_vector(line, layout_.row(row), row_width_));
        for (int lane = 0; lane < row_width_; ++lane) {
          code_.line("a[{}][{}] = {};", which, row + lane,
                     dialect_.component(values, lane, row_width_));
        }
      }
      for (int vector = 0; vector < vectors_; ++vector) {
        code_.line(
            "b[{}][{}] = {};", which, vector,
            right_loader_.load_vector(line, layout_.column(vector * tile_.width), tile_.width));
      }
    });
  }

  // It uses vectors, because NVIDIA's compiler sinks scalar multiply-adds below the loop's branch,
  // which takes 90 more registers.
  void multiply(const Index& fragment) {
    const std::string which = code_.expression(fragment);
    for_each_sum([&](const Index& row, const Index& vector, const std::string& sum) {
      code_.statement(dialect_.multiply_add(
          real_, tile_.width, sum, fmt::format("a[{}][{}]", which, code_.expression(row)),
          fmt::format("b[{}][{}]", which, code_.expression(vector))));
    });
  }

  // Each work-item reads its own operands, and the caches do the sharing.
  void write_register_loop() {
    grid_.for_each_slice([&](const Index& slice) {
      const Index depth = grid_.depth_of(slice);
      left_.read_block({grid_.batch(), depth, tile_.depth, tile_.item_rows, row_width_}, real_,
                       [&](const Index& row) { return grid_.first_row() + layout_.row(row); });
      right_.read_block(
          {grid_.batch(), depth, tile_.depth, tile_.item_columns, tile_.width}, real_,
          [&](const Index& column) { return grid_.first_column() + layout_.column(column); });
      code_.loop("line", tile_.depth, true, [&](const Index& line) {
        for (int row = 0; row < tile_.item_rows; ++row) {
          code_.line("a[0][{}] = {};", row, left_.in_block(line, row));
        }
        for (int vector = 0; vector < vectors_; ++vector) {
          Lanes values;
          for (const Index& column : consecutive(vector * tile_.width, tile_.width)) {
            values.push_back(right_.in_block(line, column));
          }
          code_.line("b[0][{}] = {};", vector, dialect_.vector(real_, tile_.width, values));
        }
        multiply(0);
      });
    });
  }

  void write_plain_loop() {
    grid_.for_each_slice([&](const Index& slice) {
      fetch(slice);
      code_.barrier();
      code_.loop("line", tile_.depth, false, [&](const Index& step) {
        read_fragments(0, step);
        multiply(0);
      });
      code_.barrier();
    });
  }

  // Double buffering: global loads run a whole slice ahead of their use, and local loads run one
  // line ahead. A slice takes one or more passes, and lines are counted through both buffers.
  void write_pipelined_loop() {
    const int64_t slices = grid_.slices();
    const int lines = std::min(tile_.depth, dialect_.unrolled_lines());
    const int passes = tile_.depth / lines;
    fetch(0);
    store_staged(0);
    code_.barrier_and([&] {
      if (slices > 1) fetch(1);
    });
    read_fragments(0, 0);
    grid_.for_each_slice([&](const Index& slice) {
      const Index buffer = code_.variable("stage", slice % 2);
      code_.loop("pass", passes, false, [&](const Index& pass) {
        const Index part = buffer * passes + pass;
        code_.loop("line", lines - 1, true, [&](const Index& line) {
          read_fragments((line + 1) % 2, part * lines + line + 1);
          multiply(line % 2);
        });
        if (slices > 1) {
          code_.block(passes > 1 ? fmt::format("if (pass == {})", passes - 1) : "",
                      [&] { change_buffers(slice, buffer); });
        }
        const Index next = (part + 1) % (passes * std::min<int64_t>(slices, 2));
        read_fragments(0, code_.variable("next_part", next) * lines);
        multiply(1);
      });
    });
  }

  // The global loads come at the end of a slice. If they came at its start, a compiler would sink
  // them towards their use.
  void change_buffers(const Index& slice, const Index& buffer) {
    store_staged(Index(1) - buffer);
    code_.barrier_and([&] {
      if (grid_.slices() <= 2) return;
      code_.block(fmt::format("if ({})", grid_.has_slice(slice + 2)),
                  [&] { fetch(code_.variable("next", "slice + 2", grid_.slices())); });
    });
  }

  // On a CPU, unrolling the epilogue would cost more compile time than it saves.
  void write_epilogue(const GpuTarget& target) {
    const bool unrolled = tile_.core != Core::local_tiles;
    const int lanes = grid_.result_lanes(tile_.width);
    code_.line("{} results[{}];", dialect_.compute_type(real_),
               tile_.item_rows * tile_.item_columns);
    for_each_sum([&](const Index& row, const Index& vector, const std::string& sum) {
      for (int lane = 0; lane < tile_.width; ++lane) {
        code_.line("{} = {};", result_at(row, vector * tile_.width + lane),
                   dialect_.component(sum, lane, tile_.width));
      }
    });
    const auto loop = [&](const char* counter, int64_t count, const auto& body) {
      if (unrolled && !target.unrolls_long_loops()) return code_.repeat(count, body);
      code_.loop(counter, count, unrolled, body);
    };
    loop("m", tile_.item_rows, [&](const Index& row) {
      loop("n", tile_.item_columns / lanes, [&](const Index& part) {
        const Index column = part * lanes;
        Lanes values;
        for (const Index& lane : consecutive(column, lanes)) values.push_back(result_at(row, lane));
        const ProductGrid::Results results =
            grid_.results_at(layout_.row(row), layout_.column(column), lanes);
        code_.only_if(results.exist,
                      [&] { writer_.write_epilogue(consecutive(results.first, lanes), {values}); });
      });
    });
  }

  std::string result_at(const Index& row, const Index& column) {
    return fmt::format("results[{}]", code_.expression(row * tile_.item_columns + column));
  }

  const ProductWork& work_;
  const Tile& tile_;
  DType real_;  // float64 only in the core without local memory
  Code& code_;
  const Dialect& dialect_;
  BodyWriter writer_;
  ProductGrid grid_;
  ProductOperand left_;
  ProductOperand right_;
  TileLoader left_loader_;
  TileLoader right_loader_;
  ItemLayout layout_;
  int row_width_;
  int vectors_;  // of sums in one row of a work-item
};

}  // namespace

KernelCode generate_product(const Kernel& kernel, Code& code, const Tile& tile,
                            const GpuTarget& target) {
  return ProductGenerator(kernel, code, tile).generate(target);
}

}  // namespace anygpu::codegen
