#pragma once

#include <functional>
#include <memory>

#include "codegen/body_writer.h"
#include "codegen/gpu_target.h"

namespace anygpu::codegen {

// The products of a pass of attention, for one work-group. The group keeps a block of rows of its
// `own` matrices, and takes a block of rows of the two `other` matrices in each step.
//
// Its results are blocks in registers, with one row for each own row. A work-item holds
// tile.item_rows of those, and an equal share of the columns.
class AttentionCore {
 public:
  // Its body reads feature kDepth of row kRow.
  struct Matrix {
    std::string name;
    const Body* body;
    int64_t rows;
    int64_t features;
  };

  struct Rows {
    Index batch;
    Index first;
  };

  struct Setup {
    AttentionTile tile;
    std::vector<Matrix> own;
    std::vector<Matrix> other;
    Rows own_rows;
    Index first_feature;  // of those that this group sums
    Code& code;
    BodyWriter& writer;
  };

  virtual ~AttentionCore() = default;

  // Where a work-item's nth row and column lie in a block, and how many columns are neighbours.
  virtual Index row(int n) const = 0;
  virtual Index column(int n) const = 0;
  virtual int adjacent_columns() const = 0;

  // The width of a block of sums over `matrix`.
  virtual int sum_width(const Matrix& matrix) const = 0;

  // Declares a block of zeros.
  virtual void declare(const std::string& block, int width) = 0;
  virtual std::string element(const std::string& block, int row, int column) const = 0;

  // The same for sums that only accumulate() changes. Their elements can be read after finish().
  virtual void declare_running_sums(const std::string& block, int width) { declare(block, width); }
  virtual void finish() {}

  // A core that copies ahead gets the rows of each step one step early, and none unless `wanted`.
  virtual void prefetch(const Index& /*step*/, const Rows& /*rows*/,
                        const std::string& /*wanted*/) {}

  // Waits for all that prefetch() has been given.
  virtual void await_rows() {}

  // block += own[which] times the transpose of other[which]. Unless the core is `registers`, a
  // barrier lies between the calls of one step and those of the next.
  virtual void multiply(const std::string& block, size_t which, const Index& step,
                        const Rows& rows) = 0;

  // sums += weights times other[which].
  virtual void accumulate(const std::string& sums, const std::string& weights, size_t which,
                          const Index& step, const Rows& rows) = 0;

  // The two above may run in the background until this.
  virtual void await_products() {}

  // Combines a partial result for each of the work-item's rows with those of the others on the row.
  using Combine = std::function<std::string(const std::string&, const std::string&)>;
  virtual Lanes combine_rows(const Lanes& partial, const Combine& combine) = 0;
};

// Multiply-adds, on slices in local memory or, for Core::registers, without any.
std::unique_ptr<AttentionCore> make_portable_core(const AttentionCore::Setup& setup);
std::unique_ptr<AttentionCore> make_tensor_core(const AttentionCore::Setup& setup, int features);
std::unique_ptr<AttentionCore> make_matrix_core(const AttentionCore::Setup& setup, int features,
                                                const MatrixUnit& unit);

}  // namespace anygpu::codegen
