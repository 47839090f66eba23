#include "codegen/generators/staged_results.h"

#include <algorithm>

#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// Keeps the rows of a block of results in different banks.
constexpr int kStagingPadding = 8;

constexpr int kWidestStoreBytes = 16;

// A longer epilogue would overflow the instruction cache if it were unrolled.
constexpr size_t kLongestUnrolled = 10;

}  // namespace

StagedResults::StagedResults(const Kernel& kernel, const Layout& layout, ProductGrid& grid,
                             Code& code, BodyWriter& writer)
    : kernel_(kernel),
      layout_(layout),
      grid_(grid),
      code_(code),
      writer_(writer),
      pitch_(layout.columns + kStagingPadding) {}

void StagedResults::declare(const std::string& array, const Index& subgroup) {
  view_.array = array;
  code_.statement(
      code_.dialect().local_view(view_, code_.expression(subgroup * layout_.rows * pitch_)));
}

Location StagedResults::locate(const Index& row, const Index& column) {
  return code_.locate(view_, row * pitch_ + column);
}

Lanes StagedResults::read(const Index& row, const Index& column, int lanes) {
  const Dialect& dialect = code_.dialect();
  const int width = std::min(lanes, 4);
  const std::string type = dialect.storage_type(DType::float32, width);
  Lanes values;
  for (int first = 0; first < lanes; first += width) {
    const std::string vector =
        code_.value(type, dialect.load(locate(row, column + first), DType::float32, width));
    for (int lane = 0; lane < width; ++lane)
      values.push_back(dialect.component(vector, lane, width));
  }
  return values;
}

// Takes several vectors at a time, so that the epilogue's loads overlap. A generic kernel is
// generated for each new shape, and so keeps a long epilogue's text short.
void StagedResults::write_epilogue(const Index& first_row, const Index& first_column,
                                   const Index& lane) {
  const DType dtype = storage_of(std::get<ProductWork>(kernel_.work).shape.precision);
  const int share = layout_.rows * layout_.columns / layout_.subgroup_size;
  const int lanes =
      grid_.result_lanes(std::min(kWidestStoreBytes / static_cast<int>(size_of(dtype)), share));
  const int row_vectors = layout_.columns / lanes;
  const int vectors = share / lanes;
  const bool is_short = kernel_.epilogue.instructions.size() <= kLongestUnrolled;
  const int together = std::min(lowest_bit(vectors), is_short || !code_.is_generic() ? 4 : 2);
  code_.loop("n", vectors / together, lanes >= 4 && is_short, [&](const Index& pass) {
    std::vector<Index> elements;
    std::vector<Bounds> exist;
    Lanes values;
    for (const Index& vector : consecutive(pass * together, together)) {
      const Index row = (vector * layout_.subgroup_size + lane) / row_vectors;
      const Index column = (vector * layout_.subgroup_size + lane) % row_vectors * lanes;
      const ProductGrid::Results results =
          grid_.results_at(first_row + row, first_column + column, lanes);
      std::ranges::copy(consecutive(results.first, lanes), std::back_inserter(elements));
      std::ranges::copy(read(row, column, lanes), std::back_inserter(values));
      exist.insert(exist.end(), lanes, results.exist);
    }
    writer_.write_epilogue(elements, {values}, exist);
  });
}

}  // namespace anygpu::codegen
