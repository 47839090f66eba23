#pragma once

#include <algorithm>

#include "codegen/attention/core.h"
#include "codegen/generators/operand.h"
#include "support/integers.h"

namespace anygpu::codegen {

// A block is an array of rows, and a row an array of vectors.
class VectorCore : public AttentionCore {
 public:
  static constexpr int kLanes = 4;

  explicit VectorCore(const Setup& setup)
      : setup_(setup), tile_(setup_.tile), code_(setup.code), dialect_(code_.dialect()) {}

  int adjacent_columns() const override { return kLanes; }

  int sum_width(const Matrix& matrix) const override {
    return static_cast<int>(std::min<int64_t>(
        tile_.features, round_up(matrix.features, int64_t{kLanes} * tile_.row_items)));
  }

  void declare(const std::string& block, int width) override {
    const int vectors = width / tile_.row_items / kLanes;
    code_.line("{} {}[{}][{}];", vector_type(), block, tile_.item_rows, vectors);
    for (int i = 0; i < tile_.item_rows * vectors; ++i) {
      code_.line("{}[{}][{}] = {};", block, i / vectors, i % vectors,
                 dialect_.zero(DType::float32, kLanes));
    }
  }

  std::string element(const std::string& block, int row, int column) const override {
    return dialect_.component(fmt::format("{}[{}][{}]", block, row, column / kLanes),
                              column % kLanes, kLanes);
  }

 protected:
  std::string vector_type() const { return dialect_.storage_type(DType::float32, kLanes); }

  // An operand whose depth is the matrix's features, and one whose depth is its rows.
  ProductOperand over_features(const Matrix& x) const {
    return {x.name, *x.body,      {variable::kRow, x.rows}, {variable::kDepth, x.features},
            code_,  setup_.writer};
  }

  ProductOperand over_rows(const Matrix& x) const {
    return {x.name, *x.body,      {variable::kDepth, x.features}, {variable::kRow, x.rows},
            code_,  setup_.writer};
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
  Setup setup_;
  const AttentionTile& tile_;
  Code& code_;
  const Dialect& dialect_;
  // NOLINTEND(misc-non-private-member-variables-in-classes)
};

}  // namespace anygpu::codegen
