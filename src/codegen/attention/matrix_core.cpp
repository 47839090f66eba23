// The attention core for a device's MatrixUnit. Which work-item holds which element of a matrix is
// the driver's secret, so scores and weights pass through local memory. A subgroup takes as many
// rows as the unit multiplies, and has a part of that memory to itself.
#include <map>

#include "codegen/attention/vector_core.h"
#include "codegen/generators/padded_tile.h"

namespace anygpu::codegen {
namespace {

class MatrixCore final : public VectorCore {
 public:
  MatrixCore(const Setup& setup, int features, const MatrixUnit& unit)
      : VectorCore(setup),
        unit_(unit),
        pitch_(tile_.columns + kLanes),
        weights_{Space::local, "weights", setup.own[0].body->dtype_of_result(0), true,
                 PaddedTile::kArray} {
    int64_t bytes = 0;
    const auto tile_of = [&](const Matrix& x, int rows) {
      ProductOperand operand = over_features(x);
      operand.read_along_depth();
      PaddedTile tile(operand, weights_.dtype, {rows, features, tile_.items(), bytes}, code_);
      bytes = tile.end_byte();
      return tile;
    };
    for (const Matrix& x : setup_.own) own_.push_back(tile_of(x, tile_.rows));
    for (const Matrix& x : setup_.other) other_.push_back(tile_of(x, tile_.columns));
    PaddedTile::declare_memory(bytes + tile_.rows * pitch_ * size_of(DType::float32), code_);

    const Index item = Index::variable("item", tile_.items());
    first_row_ = code_.variable("subgroup", item / unit.subgroup_size) * unit.rows;
    own_row_ = code_.variable("own_row", item % unit.rows);
    member_ = code_.variable("member", item % unit.subgroup_size / unit.rows);
    const Index first_float = first_row_ * pitch_ + bytes / size_of(DType::float32);
    code_.statement(dialect_.local_view(floats_, code_.expression(first_float)));
    code_.statement(dialect_.local_view(weights_, code_.expression(first_float * 2)));
    for (PaddedTile& tile : other_) tile.declare();
    for (PaddedTile& tile : own_) {
      tile.declare();
      tile.fetch(setup_.own_rows.batch, setup_.own_rows.first, 0);
      tile.store_staged();
    }
  }

  Index row(int /*n*/) const override { return first_row_ + own_row_; }

  Index column(int n) const override {
    return (member_ + n / kChunk * tile_.row_items) * kChunk + n % kChunk;
  }

  int sum_width(const Matrix& matrix) const override {
    const int step = std::max(kChunk * tile_.row_items, unit_.columns);
    return static_cast<int>(std::min<int64_t>(tile_.features, round_up(matrix.features, step)));
  }

  void declare(const std::string& block, int width) override {
    VectorCore::declare(block, width);
    widths_[block] = width;
  }

  void declare_running_sums(const std::string& block, int width) override {
    declare(block, width);
    running_[block] = declare_matrices(width);
  }

  void finish() override {
    for (const auto& entry : running_) {
      for_each_part(entry.first, [&](int first, int width) {
        const auto start = entry.second.begin() + first / unit_.columns;
        take({start, start + width / unit_.columns}, entry.first, first, "=");
      });
    }
  }

  // The rows of a step beyond the last are valid too.
  void prefetch(const Index& /*step*/, const Rows& rows, const std::string& /*wanted*/) override {
    for (PaddedTile& tile : other_) tile.fetch(rows.batch, rows.first, 0);
  }

  void await_rows() override {
    code_.barrier();
    for (PaddedTile& tile : other_) tile.store_staged();
    code_.barrier();
  }

  void multiply(const std::string& block, size_t which, const Index& /*step*/,
                const Rows& /*rows*/) override {
    const Lanes sums = declare_matrices(tile_.columns);
    for (int depth = 0; depth < setup_.own[which].features; depth += unit_.depth) {
      const std::string left = own_[which].load_matrix(Side::left, first_row_, depth);
      for (int n = 0; n < std::ssize(sums); ++n) {
        add_product(sums[n], left,
                    other_[which].load_matrix(Side::right, n * unit_.columns, depth));
      }
    }
    take(sums, block, 0, "=");
  }

  void accumulate(const std::string& sums, const std::string& weights, size_t which,
                  const Index& /*step*/, const Rows& /*rows*/) override {
    const Lanes left = matrices_of(weights);
    const auto add_columns = [&](const Lanes& matrices, int first) {
      for (int k = 0; k < std::ssize(left); ++k) {
        for (int n = 0; n < std::ssize(matrices); ++n) {
          const Index feature = setup_.first_feature + first + n * unit_.columns;
          add_product(matrices[n], left[k],
                      other_[which].load_matrix(Side::right, feature, k * unit_.depth, true));
        }
      }
    };
    if (running_.contains(sums)) return add_columns(running_.at(sums), 0);
    for_each_part(sums, [&](int first, int width) {
      const Lanes matrices = declare_matrices(width);
      add_columns(matrices, first);
      take(matrices, sums, first, "+=");
    });
  }

  Lanes combine_rows(const Lanes& partial, const Combine& combine) override {
    if (tile_.row_items == 1) return partial;
    const auto place = [&](const Index& member) {
      return code_.locate(floats_, member * unit_.rows + own_row_);
    };
    code_.statement(dialect_.store(place(member_), DType::float32, 1, partial[0]));
    subgroup_barrier();
    std::string result;
    for (int member = 0; member < tile_.row_items; ++member) {
      const std::string value =
          code_.snapshot("float", dialect_.load(place(member), DType::float32, 1));
      result = member == 0 ? value : code_.snapshot("float", combine(result, value));
    }
    subgroup_barrier();
    return {result};
  }

 private:
  using Side = ProductOperand::Side;
  static constexpr int kChunk = PaddedTile::kChunkElements;

  void subgroup_barrier() { code_.line("subgroup_barrier();"); }

  // Matrices of zeros that lie side by side.
  Lanes declare_matrices(int width) {
    Lanes names;
    for (int first = 0; first < width; first += unit_.columns) {
      names.push_back(fmt::format("matrix{}", matrix_count_++));
      code_.line("Sums {} = zero_sums();", names.back());
    }
    return names;
  }

  void add_product(const std::string& sums, const std::string& left, const std::string& right) {
    code_.line("{0} = multiply_matrices({1}, {2}, {0});", sums, left, right);
  }

  // The subgroup's local memory is only as wide as the scores.
  void for_each_part(const std::string& block, const std::function<void(int, int)>& action) {
    const int width = widths_.at(block);
    for (int first = 0; first < width; first += tile_.columns) {
      action(first, std::min(tile_.columns, width - first));
    }
  }

  // Assigns matrices to a block's columns from `first` on, or adds them.
  void take(const Lanes& matrices, const std::string& block, int first, const char* assignment) {
    const auto count = static_cast<int>(matrices.size());
    for (int n = 0; n < count; ++n) {
      code_.line("store_sums({}, {}, {});",
                 dialect_.address(code_.locate(floats_, n * unit_.columns)), pitch_, matrices[n]);
    }
    subgroup_barrier();
    for (int n = 0; n < count * unit_.columns / tile_.row_items; n += kLanes) {
      const Location from = code_.locate(floats_, own_row_ * pitch_ + column(n));
      code_.line("{}[0][{}] {} {};", block, (first / tile_.row_items + n) / kLanes, assignment,
                 dialect_.load(from, DType::float32, kLanes));
    }
    subgroup_barrier();
  }

  // Rounds a block of scores to 16 bits, and gives it as left operands.
  Lanes matrices_of(const std::string& block) {
    const int64_t pitch = tile_.columns + kChunk;
    const std::string pack = fmt::format("pack_{}", name_of(weights_.dtype));
    for (int first = 0; first < tile_.columns / tile_.row_items; first += kChunk) {
      Lanes words;
      for (int n = first; n < first + kChunk; n += 2) {
        words.push_back(code_.call(pack, {element(block, 0, n), element(block, 0, n + 1)}));
      }
      code_.statement(dialect_.store(code_.locate(weights_, own_row_ * pitch + column(first)),
                                     weights_.dtype, kChunk,
                                     dialect_.vector(weights_.dtype, kChunk, words)));
    }
    subgroup_barrier();
    Lanes matrices;
    for (int depth = 0; depth < tile_.columns; depth += unit_.depth) {
      const std::string first = dialect_.address(code_.locate(weights_, depth));
      matrices.push_back(
          code_.snapshot("LeftMatrix", fmt::format("load_left({}, {}, 1)", first, pitch)));
    }
    subgroup_barrier();
    return matrices;
  }

  MatrixUnit unit_;
  int64_t pitch_;  // of floats_
  View floats_{Space::local, "floats", DType::float32, true, PaddedTile::kArray};
  View weights_;  // the same memory
  std::vector<PaddedTile> own_;
  std::vector<PaddedTile> other_;
  std::map<std::string, int> widths_;     // by block
  std::map<std::string, Lanes> running_;  // the matrices that hold a block until finish()
  int matrix_count_ = 0;
  Index first_row_;  // of the subgroup
  Index own_row_;    // among the subgroup's
  Index member_;     // among the work-items of that row
};

}  // namespace

std::unique_ptr<AttentionCore> make_matrix_core(const AttentionCore::Setup& setup, int features,
                                                const MatrixUnit& unit) {
  return std::make_unique<MatrixCore>(setup, features, unit);
}

}  // namespace anygpu::codegen
