#include "codegen/generators/tensor_operand.h"

#include <algorithm>

#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// Local memory serves this many chunks at once, if they lie in different banks.
constexpr int kBankChunks = 8;

Index lane() {
  return Index::variable("lane", kWarp);
}

}  // namespace

TensorOperand::TensorOperand(ProductOperand::Side side, const ProductWork& work, const Tile& tile,
                             int64_t first_byte, Code& code, BodyWriter& writer)
    : operand_(side, work, code, writer),
      tile_(tile),
      code_(code),
      is_left_(side == ProductOperand::Side::left),
      first_byte_(first_byte),
      element_bytes_(static_cast<int>(size_of(storage_of(work.shape.precision)))),
      chunk_elements_(kChunkBytes / element_bytes_),
      tile_extent_(is_left_ ? tile.rows : tile.columns),
      warp_extent_(is_left_ ? tile.item_rows * 8 : tile.item_columns * 4),
      line_elements_(operand_.along_depth() ? tile.depth : tile_extent_) {}

void TensorOperand::declare() {
  code_.line("{} {}[2][{}];", code_.dialect().storage_type(DType::uint32, 4), operand_.name(),
             warp_extent_ / 16);
}

std::string TensorOperand::fragment(int set, const Index& number) {
  if (element_bytes_ == 2) return registers(set, number);
  const Dialect& dialect = code_.dialect();
  const std::string words = registers(set, number);
  Lanes rounded(4);
  for (int i = 0; i < 4; ++i) {
    rounded[i] = code_.call("round_to_tf32", {dialect.component(words, i, 4)});
  }
  return code_.value(dialect.storage_type(DType::uint32, 4),
                     dialect.vector(DType::uint32, 4, rounded));
}

std::string TensorOperand::registers(int set, const Index& number) {
  return fmt::format("{}[{}][{}]", operand_.name(), set, code_.expression(number));
}

// The chunks of each line are swizzled, so that the chunks which a warp reads together lie in
// different banks.
Location TensorOperand::locate(const Index& buffer, const Index& line, const Index& element) {
  const int period = std::min(lowest_bit(line_elements_ / chunk_elements_), kBankChunks);
  const Index chunk = element / chunk_elements_;
  const Index key = loads_singly() ? line % 4 * 2 : line / (kBankChunks / period) % period;
  const std::string mixed = code_.value(
      "int", fmt::format("({}) ^ ({})", code_.expression(chunk % period), code_.expression(key)));
  const Index moved = (chunk / period * period + Index::variable(mixed, period)) * chunk_elements_ +
                      element % chunk_elements_;
  return code_.locate(tiles(), buffer * tile_bytes() +
                                   (line * line_elements_ + moved) * element_bytes_ + first_byte_);
}

void TensorOperand::fetch(const Index& buffer, const Index& batch, const Index& first_across,
                          const Index& depth, const std::string& wanted) {
  const int lanes = operand_.lanes(chunk_elements_);
  const int lines = tile_extent_ * tile_.depth / line_elements_;
  const int line_vectors = line_elements_ / lanes;
  // A work-item copies from few depths, because a convolution needs divisions for each depth.
  int along = std::min(lowest_bit(line_vectors), lowest_bit(tile_.items()));
  if (!operand_.along_depth()) {
    along = std::min(along, std::max(kBankChunks * chunk_elements_ / lanes, tile_.items() / lines));
  }
  const int down = tile_.items() / along;
  const Index item = Index::variable("item", tile_.items());
  // Narrow copies are many, and would take too many registers if unrolled.
  const bool unrolled = lines * line_vectors <= 16 * tile_.items();
  code_.loop("down", ceil_div(lines, down), unrolled, [&](const Index& pass) {
    const Index line = pass * down + item / along;
    Bounds inside;
    add_bound(inside, line, lines);
    code_.only_if(inside, [&] {
      code_.loop("over", line_vectors / along, true, [&](const Index& over) {
        const Index element = (over * along + item % along) * lanes;
        const Source source =
            operand_.along_depth()
                ? operand_.locate(batch, first_across + line, depth + element, lanes)
                : operand_.locate(batch, first_across + element, depth + line, lanes);
        code_.line("{};",
                   code_.call(fmt::format("copy_{}_bytes", lanes * element_bytes_),
                              {code_.dialect().address(locate(buffer, line, element)),
                               source.address, fmt::format("({}) & {}", wanted, source.exists)}));
      });
    });
  });
}

// A matrix is 8 rows or columns by one chunk of depth. The left operand's go across first, and the
// right one's along the depth.
std::pair<Index, Index> TensorOperand::corner_of(const Index& matrix) const {
  return {(is_left_ ? matrix % 2 : matrix / 2) * 8,
          (is_left_ ? matrix / 2 : matrix % 2) * chunk_elements_};
}

void TensorOperand::load(int set, const Index& buffer, int step, const Index& warp) {
  const Dialect& dialect = code_.dialect();
  code_.loop("part", warp_extent_ / 16, true, [&](const Index& part) {
    const auto place = [&](const Index& matrix, const Index& more_across, const Index& deeper) {
      const auto [first_across, first_depth] = corner_of(matrix);
      const Index across = warp * warp_extent_ + part * 16 + first_across + more_across;
      const Index depth = first_depth + step * 2 * chunk_elements_ + deeper;
      return operand_.along_depth() ? locate(buffer, across, depth) : locate(buffer, depth, across);
    };
    std::string matrices;
    if (loads_singly()) {
      Lanes elements;
      for (const Index& matrix : consecutive(0, 4)) {
        const Location word = place(matrix, lane() / 4, lane() % 4);
        elements.push_back(dialect.load({word.view.read_only(), word.offsets}, DType::uint32, 1));
      }
      matrices = dialect.vector(DType::uint32, 4, elements);
    } else if (operand_.along_depth()) {
      matrices = code_.call("load_matrices", {dialect.address(place(lane() / 8, lane() % 8, 0))});
    } else {
      matrices = code_.call("load_transposed_matrices",
                            {dialect.address(place(lane() / 8, 0, lane() % 8))});
    }
    code_.line("{} = {};", registers(set, part), matrices);
  });
}

}  // namespace anygpu::codegen
