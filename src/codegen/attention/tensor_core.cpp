// The attention core for NVIDIA's tensor cores. A warp holds whole rows of the scores, which go
// from one product to the next in registers.
#include <algorithm>
#include <utility>

#include "codegen/attention/core.h"
#include "codegen/generators/tensor_operand.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// The rows of a block of four sums, and the depth of one instruction.
constexpr int kStep = 16;

class TensorCore final : public AttentionCore {
 public:
  TensorCore(const Setup& setup, int features)
      : setup_(setup),
        tile_(setup_.tile),
        code_(setup.code),
        dialect_(code_.dialect()),
        dtype_(setup.own[0].body->dtype_of_result(0)),
        type_(dtype_ == DType::float16 ? "fp16" : "bf16"),
        row_blocks_(tile_.item_rows / 2) {
    int64_t bytes = 0;
    const auto ring = [&](const Matrix& x, int rows, int buffers) {
      ProductOperand operand(x.name, *x.body, {variable::kRow, x.rows},
                             {variable::kDepth, x.features}, code_, setup_.writer);
      operand.read_along_depth();
      SwizzledTile tile(operand, {rows, features, 2, tile_.items(), bytes}, code_);
      bytes += buffers * tile.bytes();
      return tile;
    };
    for (const Matrix& x : setup_.own) own_.push_back(ring(x, tile_.rows, 1));
    for (const Matrix& x : setup_.other) other_.push_back(ring(x, tile_.columns, 2));
    SwizzledTile::declare_memory(bytes, code_);
    const Index item = Index::variable("item", tile_.items());
    lane_ = code_.variable("lane", item % kWarp);
    warp_ = code_.variable("warp", item / kWarp);
    for (SwizzledTile& tile : own_)
      tile.fetch(0, setup_.own_rows.batch, setup_.own_rows.first, 0, "1");
  }

  Index row(int n) const override { return first_row(n / 2) + lane_ / 4 + n % 2 * 8; }
  Index column(int n) const override { return lane_ % 4 * 2 + n / 2 * 8 + n % 2; }
  int adjacent_columns() const override { return 2; }

  int sum_width(const Matrix& matrix) const override {
    return static_cast<int>(
        std::min<int64_t>(tile_.features, round_up(matrix.features, in_warpgroups() ? 64 : kStep)));
  }

  void declare(const std::string& block, int width) override {
    widths_[block] = width;
    code_.line("{} {}[{}][{}];", dialect_.storage_type(DType::float32, 4), block, row_blocks_,
               width / 8);
    for (const std::string& sums : vectors_of(block)) {
      code_.line("{} = {};", sums, dialect_.zero(DType::float32, 4));
    }
  }

  std::string element(const std::string& block, int row, int column) const override {
    return dialect_.component(vector(block, row / 2, column / 2), row % 2 * 2 + column % 2, 4);
  }

  void prefetch(const Index& step, const Rows& rows, const std::string& wanted) override {
    for (SwizzledTile& tile : other_) tile.fetch(step % 2, rows.batch, rows.first, 0, wanted);
    code_.run("commit_copies");
  }

  void await_rows() override {
    code_.run("await_copies_0");
    if (in_warpgroups()) code_.run("publish_copies");
    code_.barrier();
  }

  void multiply(const std::string& block, size_t which, const Index& step,
                const Rows& /*rows*/) override {
    if (in_warpgroups()) begin(block);
    for (int depth = 0; depth < setup_.own[which].features; depth += kStep) {
      if (in_warpgroups()) {
        code_.run(fmt::format("warpgroup_multiply_{}_{}_00", type_, tile_.columns),
                  {block + "[0]", own_[which].start_of(0, warp_ / 4 * 4 * kStep, depth),
                   other_[which].start_of(step % 2, 0, depth), "16", depth > 0 ? "1" : "0"});
        continue;
      }
      Lanes left;
      for (int m = 0; m < row_blocks_; ++m) {
        left.push_back(
            fragment(load_fragment(own_[which], Side::left, 0, first_row(m), depth, false, code_)));
      }
      multiply_in_warp(block, left, [&](int first) {
        return load_fragment(other_[which], Side::right, step % 2, first, depth, false, code_);
      });
    }
  }

  void accumulate(const std::string& sums, const std::string& weights, size_t which,
                  const Index& step, const Rows& /*rows*/) override {
    std::vector<Lanes> packed;
    for (int depth = 0; depth < tile_.columns; depth += kStep)
      packed.push_back(pack(weights, depth));
    if (in_warpgroups()) begin(sums);
    SwizzledTile& tile = other_[which];
    for (int depth = 0; depth < tile_.columns; depth += kStep) {
      const Lanes& left = packed[depth / kStep];
      if (in_warpgroups()) {
        code_.run(fmt::format("warpgroup_multiply_{}_{}_registers", type_, widths_.at(sums)),
                  {sums + "[0]", left[0], tile.start_of(step % 2, depth, setup_.first_feature),
                   std::to_string(tile.panel_bytes()), "1"});
        continue;
      }
      multiply_in_warp(sums, left, [&](int first) {
        return load_fragment(tile, Side::right, step % 2, setup_.first_feature + first, depth, true,
                             code_);
      });
    }
  }

  void await_products() override {
    if (pending_.empty()) return;
    code_.run("commit_multiplies");
    code_.run("await_multiplies_0");
    for (const std::string& block : std::exchange(pending_, {})) pin(block);
  }

  Lanes combine_rows(const Lanes& partial, const Combine& combine) override {
    Lanes results = partial;
    for (const char* mask : {"1", "2"}) {
      for (std::string& result : results) {
        const std::string other =
            code_.snapshot("float", code_.call("from_other_lane", {result, mask}));
        result = code_.snapshot("float", combine(result, other));
      }
    }
    return results;
  }

 private:
  using Side = ProductOperand::Side;

  bool in_warpgroups() const { return tile_.core == Core::warpgroup; }
  Index first_row(int row_block) const { return (warp_ * row_blocks_ + row_block) * kStep; }

  static std::string vector(const std::string& block, int row_block, int column_block) {
    return fmt::format("{}[{}][{}]", block, row_block, column_block);
  }

  Lanes vectors_of(const std::string& block) const {
    Lanes all;
    for (int m = 0; m < row_blocks_; ++m) {
      for (int n = 0; n < widths_.at(block) / 8; ++n) all.push_back(vector(block, m, n));
    }
    return all;
  }

  std::string fragment(const std::string& words) {
    return code_.snapshot(dialect_.storage_type(DType::uint32, 4), words);
  }

  // Two blocks of sums have the layout of a left operand.
  Lanes pack(const std::string& weights, int depth) {
    Lanes fragments;
    for (int m = 0; m < row_blocks_; ++m) {
      Lanes words;
      for (int word = 0; word < 4; ++word) {
        const int row = 2 * m + word % 2;
        const int column = depth / 4 + word / 2 * 2;
        words.push_back(
            code_.call(fmt::format("pack_{}", name_of(dtype_)),
                       {element(weights, row, column), element(weights, row, column + 1)}));
      }
      fragments.push_back(fragment(dialect_.vector(DType::uint32, 4, words)));
    }
    return fragments;
  }

  // `right` loads the 16 columns from `first` on.
  void multiply_in_warp(const std::string& block, const Lanes& left,
                        const std::function<std::string(int first)>& right) {
    for (int first = 0; first < widths_.at(block); first += kStep) {
      const std::string columns = fragment(right(first));
      for (int i = 0; i < 2 * row_blocks_; ++i) {
        const std::string sums = vector(block, i / 2, first / 8 + i % 2);
        code_.line(
            "{} = {};", sums,
            code_.call("multiply_" + type_, {left[i / 2], dialect_.half(columns, i % 2), sums}));
      }
    }
  }

  void pin(const std::string& block) {
    for (const std::string& sums : vectors_of(block)) {
      code_.line("{} = {};", sums, code_.call("awaited", {sums}));
    }
  }

  void begin(const std::string& block) {
    pin(block);
    code_.run("begin_multiplies");
    pending_.push_back(block);
  }

  Setup setup_;
  const AttentionTile& tile_;
  Code& code_;
  const Dialect& dialect_;
  DType dtype_;
  std::string type_;  // as the helper functions name it
  int row_blocks_;
  std::vector<SwizzledTile> own_;
  std::vector<SwizzledTile> other_;
  std::map<std::string, int> widths_;  // by block
  Lanes pending_;                      // the blocks that a warpgroup is still computing
  Index lane_;
  Index warp_;
};

}  // namespace

std::unique_ptr<AttentionCore> make_tensor_core(const AttentionCore::Setup& setup, int features) {
  return std::make_unique<TensorCore>(setup, features);
}

}  // namespace anygpu::codegen
